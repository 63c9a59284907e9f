#include "plugin/events.h"

// An event is its status. Success needs a pointer too, since PJRT's handles are never NULL.
static const max_align_t succeeded;

PJRT_Event *mr_plugin_event(mr_status status) {
  return status ? (PJRT_Event *)status : (PJRT_Event *)&succeeded;
}

static mr_status status_of(PJRT_Event *event) {
  return event == (const PJRT_Event *)&succeeded ? MR_OK : (mr_status)event;
}

static void destroy_error(PJRT_Error_Destroy_Args *call) {
  mr_status_destroy((mr_status)call->error);
}

static void get_message(PJRT_Error_Message_Args *call) {
  mr_plugin_give_text(mr_status_message((mr_status)call->error), &call->message,
                      &call->message_size);
}

static PJRT_Error *get_code(PJRT_Error_GetCode_Args *call) {
  call->code = (PJRT_Error_Code)mr_status_get_code((mr_status)call->error);
  return NULL;
}

static PJRT_Error *destroy_event(PJRT_Event_Destroy_Args *call) {
  mr_status_destroy(status_of(call->event));
  return NULL;
}

static PJRT_Error *is_ready(PJRT_Event_IsReady_Args *call) {
  call->is_ready = true;
  return NULL;
}

static PJRT_Error *get_error(PJRT_Event_Error_Args *call) {
  return mr_plugin_error(mr_status_clone(status_of(call->event)));
}

static PJRT_Error *await(PJRT_Event_Await_Args *call) {
  return mr_plugin_error(mr_status_clone(status_of(call->event)));
}

static PJRT_Error *on_ready(PJRT_Event_OnReady_Args *call) {
  call->callback(mr_plugin_error(mr_status_clone(status_of(call->event))), call->user_arg);
  return NULL;
}

void mr_plugin_add_events(PJRT_Api *api) {
  api->PJRT_Error_Destroy = destroy_error;
  api->PJRT_Error_Message = get_message;
  api->PJRT_Error_GetCode = get_code;
  api->PJRT_Event_Destroy = destroy_event;
  api->PJRT_Event_IsReady = is_ready;
  api->PJRT_Event_Error = get_error;
  api->PJRT_Event_Await = await;
  api->PJRT_Event_OnReady = on_ready;
}

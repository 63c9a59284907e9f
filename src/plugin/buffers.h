// PJRT's buffers.
#ifndef MESHRUN_PLUGIN_BUFFERS_H
#define MESHRUN_PLUGIN_BUFFERS_H

#include "plugin/objects.h"

// Takes `array`, even if it fails.
mr_status mr_plugin_wrap_array(const PJRT_Client *client, mr_array *array,
                               PJRT_Buffer **out_buffer);
void mr_plugin_destroy_buffer(PJRT_Buffer *buffer);

void mr_plugin_add_buffers(PJRT_Api *api);

#endif

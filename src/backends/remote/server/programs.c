// Compiling and loading a client's programs.
#include <string.h>

#include "backends/remote/server/admission.h"
#include "backends/remote/server/session.h"
#include "base/clock.h"
#include "base/hash.h"
#include "compiler/program.h"
#include "runtime/executable.h"

typedef struct charge {
  mr_budget *budget;
  size_t size;
} charge;

mr_status mr_serve_prepare(mr_order *order) {
  MR_TRY(mr_client_prepare_compiler(order->session->client));
  mr_order_answer(order, NULL);
  return MR_OK;
}

static void destroy_executable(void *executable) {
  mr_executable_destroy(executable);
}

// The executable goes with the order.
static mr_status compile_recipe(const mr_order *order, const mr_recipe *recipe,
                                mr_executable **out_executable) {
  mr_session *session = order->session;
  MR_TRY(mr_admit_recipe(order->arena, recipe));
  mr_compile_options options = recipe->options;
  options.argument_types = recipe->types;
  options.argument_type_count = (size_t)recipe->type_count;
  options.skips_cache = !order->request.uses_cache;
  mr_program *program = NULL;
  MR_TRY(mr_program_from_source(&session->budget.allocator, &recipe->source, &program));
  mr_status status = mr_admit_module(program->module, session->options);
  if (!status) status = mr_compile(session->client, program, &options, out_executable);
  mr_program_destroy(program);
  if (!status) mr_arena_defer(order->arena, destroy_executable, *out_executable);
  return status;
}

static mr_status compile_bound(const mr_order *order) {
  const mr_compile_options *options = &order->request.recipe.options;
  if (!options->binding_count) return MR_OK;
  mr_recipes recipes = {0};
  if (!mr_archive_read(order->arena, order->request.bound, 0, true, mr_archive_recipes, &recipes) ||
      (size_t)recipes.count != options->binding_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the bound executables are missing");
  }
  for (int i = 0; i < recipes.count; i++) {
    if (!recipes.items[i].source.bytes.size) continue;
    mr_binding *binding = (mr_binding *)&options->bindings[i];
    mr_executable *bound = NULL;
    MR_TRY_IN(compile_recipe(order, &recipes.items[i], &bound), "binding %d", i);
    binding->executable = bound;
  }
  return MR_OK;
}

typedef struct compiling {
  const mr_order *order;
  mr_executable *executable;
} compiling;

static mr_status compile_guarded(void *state) {
  compiling *work = state;
  MR_TRY(compile_bound(work->order));
  return compile_recipe(work->order, &work->order->request.recipe, &work->executable);
}

static mr_status compile_in_time(const mr_order *order, mr_executable **out_executable) {
  mr_session *session = order->session;
  double seconds = session->options->run_seconds;
  compiling work = {order};
  session->budget.deadline = mr_clock_after(seconds);
  mr_status status = mr_guard(compile_guarded, &work);
  bool is_late = mr_clock_now() > session->budget.deadline;
  session->budget.deadline = 0;
  *out_executable = work.executable;
  if (!is_late || mr_status_get_code(status) != MR_RESOURCE_EXHAUSTED) return status;
  mr_status_destroy(status);
  return mr_status_create(MR_DEADLINE_EXCEEDED, "compiling ran past the server's limit of %g s",
                          seconds);
}

static void refund(void *state) {
  charge *charged = state;
  mr_budget_refund(charged->budget, charged->size);
}

static mr_status charge_guarded(void *state) {
  const compiling *work = state;
  mr_executable *executable = work->executable;
  const mr_image *image = executable->image;
  charge *charged = MR_NEW(executable->arena, charge);
  *charged =
      (charge){&work->order->session->budget, mr_archive_write(mr_image_fields, image, 0, NULL)};
  MR_TRY(mr_budget_charge(charged->budget, charged->size));
  mr_arena_defer(executable->arena, refund, charged);
  return MR_OK;
}

static mr_status charge_executable(const mr_order *order, mr_executable *executable) {
  if (!mr_session_shares_client(order->session)) return MR_OK;
  return mr_guard(charge_guarded, &(compiling){order, executable});
}

static mr_status answer_without_code(const mr_order *order, const mr_image *image) {
  mr_image *bare = mr_arena_copy(order->arena, image, sizeof *image);
  mr_plan *plan = &bare->plan;
  bare->arena = order->arena;
  bare->source.bytes = (mr_bytes){0};
  plan->programs = mr_arena_copy(order->arena, plan->programs,
                                 (size_t)plan->program_count * sizeof *plan->programs);
  for (int i = 0; i < plan->program_count; i++) plan->programs[i].code = (mr_bytes){0};
  mr_blob file = {0};
  MR_TRY(mr_image_serialize(bare, &file));
  mr_bytes bytes = {file.data, file.size};
  mr_order_answer(order, &(mr_outgoing){.fields = mr_archive_plain_bytes, .object = &bytes});
  mr_blob_destroy(&file);
  return MR_OK;
}

static uint64_t key_of(const mr_order *order) {
  return mr_hash_bytes(order->request.key, strlen(order->request.key));
}

mr_status mr_serve_compile(mr_order *order) {
  mr_session *session = order->session;
  mr_executable *executable = NULL;
  MR_TRY(compile_in_time(order, &executable));
  if (!executable->image->signature.is_symbolic) {
    MR_TRY(charge_executable(order, executable));
    mr_compiled *place = &session->compiled[session->next_compiled];
    session->next_compiled = (session->next_compiled + 1) % MR_SESSION_COMPILED;
    mr_executable_destroy(place->executable);
    *place = (mr_compiled){key_of(order), mr_executable_retain(executable)};
  }
  return answer_without_code(order, executable->image);
}

// The executable goes with the order.
static mr_status take_compiled(const mr_order *order, mr_executable **out_executable) {
  mr_compiled *all = order->session->compiled;
  for (mr_compiled *each = all; each < all + MR_SESSION_COMPILED; each++) {
    if (!each->executable || each->key != key_of(order)) continue;
    *out_executable = each->executable;
    each->executable = NULL;
    mr_arena_defer(order->arena, destroy_executable, *out_executable);
    return MR_OK;
  }
  return mr_status_create(MR_NOT_FOUND, "the server has not compiled this executable");
}

static bool is_on_devices(const mr_executable *executable, const int *ids, int count) {
  bool is_there = count == executable->image->plan.device_count;
  for (int i = 0; is_there && i < count; i++) is_there = executable->devices[i]->id == ids[i];
  return is_there;
}

mr_status mr_serve_load(mr_order *order) {
  const mr_remote_request *request = &order->request;
  mr_executable *executable = NULL;
  MR_TRY(take_compiled(order, &executable));
  if (!is_on_devices(executable, request->device_ids, request->device_count)) {
    mr_load_options options = {sizeof options, request->device_ids, (size_t)request->device_count};
    MR_TRY(mr_executable_load(order->session->client, executable, &options, &executable));
    mr_arena_defer(order->arena, destroy_executable, executable);
    MR_TRY(charge_executable(order, executable));
  }
  mr_holding holding = {.executable = mr_executable_retain(executable)};
  MR_TRY(mr_holdings_add(&order->session->holdings, request->id, holding));
  mr_order_answer(order, NULL);
  return MR_OK;
}

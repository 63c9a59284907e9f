// The three phases of a pipeline, and the listing of their result, as public calls.
#include "meshrun/pipeline.h"

#include "compiler/mpmd/phases.h"
#include "compiler/program.h"
#include "formats/text.h"
#include "runtime/types.h"

typedef struct phase_request {
  const mr_program *program;
  const mr_pipeline_config *config;
  mr_pipeline_phase last;
  mr_writer text;
} phase_request;

static mr_status run_guarded(void *state) {
  phase_request *request = state;
  mr_arena *arena = request->text.arena;
  mr_module *module = NULL;
  mr_flow_graph *graph = NULL;
  MR_TRY(mr_program_clone_flat(arena, request->program, &module));
  MR_TRY(mr_run_phases(arena, module, request->config, request->last, &graph));
  mr_print_options options = {.with_locations = true};
  mr_print_module(&request->text, mr_module_from_graph(graph), options);
  return MR_OK;
}

// The new program is read from text, which an executable needs as its source.
static mr_status run_until(mr_pipeline_phase last, const mr_program *program,
                           const mr_pipeline_config *config, mr_program **out_program) {
  const mr_allocator *allocator = mr_arena_allocator(program->arena);
  phase_request request = {program, config, last, {.arena = mr_arena_create(allocator)}};
  if (!request.text.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(run_guarded, &request);
  mr_source source = {.name = program->source.name,
                      .platform = program->source.platform,
                      .bytes = {request.text.data, request.text.size}};
  if (!status) status = mr_program_from_source(allocator, &source, out_program);
  mr_arena_destroy(request.text.arena);
  return status ? mr_source_name_error(&program->source, status) : MR_OK;
}

mr_status mr_pipeline_import(const mr_program *program, const mr_pipeline_config *config,
                             mr_program **out_program) {
  return run_until(MR_PHASE_IMPORTED, program, config, out_program);
}

mr_status mr_pipeline_optimize(const mr_program *program, const mr_pipeline_config *config,
                               mr_program **out_program) {
  return run_until(MR_PHASE_OPTIMIZED, program, config, out_program);
}

mr_status mr_pipeline_partition(const mr_program *program, const mr_pipeline_config *config,
                                mr_program **out_program) {
  return run_until(MR_PHASE_PARTITIONED, program, config, out_program);
}

typedef struct owned_listing {
  mr_pipeline_listing listing;
  mr_arena *arena;
} owned_listing;

typedef struct listing_request {
  const mr_program *program;
  mr_arena *arena;
  owned_listing *owned;
} listing_request;

static mr_pipeline_port describe_port(mr_arena *arena, const mr_flow_graph *graph, int index) {
  const mr_wire *wire = mr_wire_at(graph, index);
  mr_pipeline_port port = {
      .mesh = mr_copy_optional_text(arena, graph->settings.meshes.items[wire->mesh].name),
      .memory_kind = mr_copy_optional_text(arena, wire->memory_kind)};
  const mr_sharding *sharding = wire->sharding;
  if (!sharding || graph->phase != MR_PHASE_PARTITIONED) return port;
  const char **axes = MR_NEW_ARRAY(arena, const char *, sharding->unreduced.count);
  for (int i = 0; i < sharding->unreduced.count; i++) {
    int axis = sharding->unreduced.items[i].axis;
    axes[i] = mr_copy_optional_text(arena, sharding->mesh->axes[axis].name);
  }
  port.sharding = mr_sharding_text(arena, sharding, MR_MESH_INLINE);
  port.unreduced_axes = axes;
  port.unreduced_axis_count = sharding->unreduced.count;
  return port;
}

static mr_fragment_info copy_info(mr_arena *arena, mr_fragment_info info) {
  mr_origin *origins =
      mr_arena_copy(arena, info.origins, (size_t)info.origin_count * sizeof *origins);
  for (int i = 0; i < info.origin_count; i++) {
    origins[i].name = mr_copy_optional_text(arena, origins[i].name);
  }
  info.origins = origins;
  info.mesh = mr_copy_optional_text(arena, info.mesh);
  return info;
}

static mr_pipeline_listing describe(mr_arena *arena, const mr_flow_graph *graph) {
  MR_LIST(mr_fragment_info) fragments = {0};
  int64_t transfer_count = 0;
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    if (vertex->piece) {
      MR_PUSH(arena, &fragments, copy_info(arena, mr_vertex_info(graph, vertex)));
    } else {
      transfer_count += mr_wire_at(graph, vertex->inputs[0])->mesh != vertex->mesh;
    }
  }
  mr_pipeline_port *inputs = MR_NEW_ARRAY(arena, mr_pipeline_port, graph->inputs.count);
  mr_pipeline_port *outputs = MR_NEW_ARRAY(arena, mr_pipeline_port, graph->outputs.count);
  for (int i = 0; i < graph->inputs.count; i++) {
    inputs[i] = describe_port(arena, graph, graph->inputs.items[i]);
    inputs[i].is_donated = graph->is_donated[i];
  }
  for (int i = 0; i < graph->outputs.count; i++) {
    outputs[i] = describe_port(arena, graph, graph->outputs.items[i]);
  }
  return (mr_pipeline_listing){.size = sizeof(mr_pipeline_listing),
                               .fragments = {fragments.items, fragments.count},
                               .inputs = inputs,
                               .outputs = outputs,
                               .input_count = graph->inputs.count,
                               .output_count = graph->outputs.count,
                               .transfer_count = transfer_count};
}

static mr_status list_guarded(void *state) {
  listing_request *request = state;
  mr_arena *scratch = mr_arena_create_child(request->arena);
  mr_flow_graph *graph = NULL;
  MR_TRY(mr_run_phases(scratch, request->program->module, NULL, MR_PHASE_IMPORTED, &graph));
  request->owned = MR_NEW(request->arena, owned_listing);
  *request->owned = (owned_listing){describe(request->arena, graph), request->arena};
  mr_arena_destroy(scratch);
  return MR_OK;
}

mr_status mr_pipeline_list(const mr_program *program, mr_pipeline_listing **out_listing) {
  listing_request request = {program, mr_arena_create(mr_arena_allocator(program->arena)), NULL};
  if (!request.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(list_guarded, &request);
  if (status) {
    mr_arena_destroy(request.arena);
    return mr_source_name_error(&program->source, status);
  }
  *out_listing = &request.owned->listing;
  return MR_OK;
}

void mr_pipeline_listing_destroy(mr_pipeline_listing *listing) {
  if (listing) mr_arena_destroy(((owned_listing *)listing)->arena);
}

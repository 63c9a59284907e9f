// Two ways to send fewer arrays. Both put small vertices beside fragments and merge them in.
#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/partition/steps.h"

// Above this, the copy into and out of a bundle costs more than a transfer's fixed cost.
enum { LARGEST_BUNDLED_BYTES = 1024 };

typedef struct rebuilder {
  mr_flow_graph *graph;
  mr_arena *scratch;
  mr_int_list leaders;
} rebuilder;

static void append_led_by(rebuilder *pass, mr_vertex *vertex, int leader) {
  MR_PUSH(pass->scratch, &pass->leaders, leader < 0 ? pass->leaders.count : leader);
  mr_flow_append(pass->graph, vertex);
}

// Appends a fragment, which leads the vertices from `first_helper` on that compute and have
// no other leader.
static void append_leader(rebuilder *pass, mr_vertex *vertex, int first_helper) {
  int own = pass->leaders.count;
  for (int v = first_helper; v < own; v++) {
    if (pass->leaders.items[v] == v && pass->graph->vertices.items[v]->piece) {
      pass->leaders.items[v] = own;
    }
  }
  append_led_by(pass, vertex, -1);
}

static mr_status finish(rebuilder *pass) {
  mr_flow_merge(pass->graph, pass->leaders.items);
  mr_arena_destroy(pass->scratch);
  mr_flow_prune(pass->graph);
  return MR_OK;
}

// Constants.

// A piece that makes the wire's value from nothing, or NULL.
static const mr_piece *constant_behind(rebuilder *pass, int wire, bool *is_wanted) {
  const mr_vertex *producer = mr_wire_producer(pass->graph, wire);
  while (producer && !producer->piece) {
    wire = producer->inputs[0];
    producer = mr_wire_producer(pass->graph, wire);
  }
  if (!producer || !mr_vertex_is_named(producer)) return NULL;
  for (int i = 0; i < producer->output_count; i++) {
    is_wanted[i] = producer->outputs[i] == wire;
    const mr_value *value = producer->piece->body->last->operands[i];
    if (is_wanted[i] && !mr_value_is_cheap_constant(value)) return NULL;
  }
  const mr_piece *piece = mr_piece_keep(&pass->graph->library, producer->piece, is_wanted).piece;
  return piece->argument_count || piece->has_effect ? NULL : piece;
}

mr_status mr_copy_constants(mr_flow_graph *graph) {
  rebuilder pass = {.graph = graph, .scratch = mr_arena_create_child(graph->arena)};
  bool *is_wanted = MR_NEW_ARRAY(pass.scratch, bool, graph->wires.count);
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    mr_vertex *vertex = old.items[v];
    int first_helper = graph->vertices.count;
    for (int i = 0; vertex->piece && i < vertex->input_count; i++) {
      const mr_piece *piece = constant_behind(&pass, vertex->inputs[i], is_wanted);
      if (!piece) continue;
      mr_vertex *copy = mr_flow_new_compute(graph, piece, NULL, vertex->mesh, vertex->location);
      append_led_by(&pass, copy, -1);
      vertex->inputs[i] = copy->outputs[0];
    }
    append_leader(&pass, vertex, first_helper);
  }
  return finish(&pass);
}

// Bundles.

typedef struct bundle {
  int producer;
  mr_int_list slots;  // Among the consumer's inputs.
  mr_int_list sources;
} bundle;

// The wire at the other end, if this one is a small array that a fragment sent here alone. Or -1.
static int bundled_source(const mr_flow_graph *graph, int wire, const int *use_counts) {
  const mr_vertex *transfer = mr_wire_producer(graph, wire);
  if (!transfer || transfer->piece || use_counts[wire] != 1) return -1;
  const mr_wire *to = mr_wire_at(graph, wire);
  const mr_wire *from = mr_wire_at(graph, transfer->inputs[0]);
  const mr_vertex *producer = mr_wire_producer(graph, transfer->inputs[0]);
  bool fits = producer && producer->piece && from->mesh != to->mesh &&
              to->type->kind == MR_TYPE_TENSOR && !to->type->quantization &&
              mr_type_byte_size(to->type) <= LARGEST_BUNDLED_BYTES &&
              mr_sharding_is_replicated(from->sharding) &&
              mr_sharding_is_replicated(to->sharding) && !from->sharding->unreduced.count;
  return fits ? transfer->inputs[0] : -1;
}

static const mr_piece *make_packer(rebuilder *pass, const bundle *bundle) {
  mr_piece_library *library = &pass->graph->library;
  mr_builder builder = mr_piece_start(library, NULL);
  mr_value **rows = MR_NEW_ARRAY(pass->scratch, mr_value *, bundle->sources.count);
  for (int i = 0; i < bundle->sources.count; i++) {
    const mr_type *type = mr_wire_at(pass->graph, bundle->sources.items[i])->type;
    int64_t size = mr_type_element_count(type);
    mr_value *argument = mr_block_add_argument(builder.module, builder.block, type);
    rows[i] = mr_build_reshape(&builder, argument, (mr_integers){&size, 1});
  }
  mr_value *packed = mr_build_concatenate(&builder, bundle->sources.count, rows, 0);
  return mr_piece_finish(library, &builder, 1, &packed);
}

static const mr_piece *make_unpacker(rebuilder *pass, const mr_piece *packer) {
  mr_piece_library *library = &pass->graph->library;
  mr_builder builder = mr_piece_start(library, NULL);
  mr_value *packed =
      mr_block_add_argument(builder.module, builder.block, mr_piece_result_type(packer, 0));
  mr_value **parts = MR_NEW_ARRAY(pass->scratch, mr_value *, packer->argument_count);
  int64_t start = 0;
  for (int i = 0; i < packer->argument_count; i++) {
    const mr_type *type = packer->body->arguments.items[i]->type;
    int64_t limit = start + mr_type_element_count(type);
    mr_value *row = mr_build_slice_axis(&builder, packed, 0, start, limit);
    parts[i] = mr_build_reshape(&builder, row, type->shape);
    start = limit;
  }
  return mr_piece_finish(library, &builder, packer->argument_count, parts);
}

static void send_bundle(rebuilder *pass, const bundle *bundle, mr_vertex *consumer) {
  mr_flow_graph *graph = pass->graph;
  const mr_location *location = consumer->location;
  int from = graph->vertices.items[bundle->producer]->mesh;
  const mr_piece *packer = make_packer(pass, bundle);
  mr_vertex *pack = mr_flow_new_compute(graph, packer, bundle->sources.items, from, location);
  append_led_by(pass, pack, bundle->producer);
  mr_vertex *send = mr_flow_new_pass_on(graph, MR_VERTEX_TRANSFER, pack->outputs[0],
                                        (mr_mesh_place){consumer->mesh}, location);
  append_led_by(pass, send, -1);
  mr_vertex *unpack = mr_flow_new_compute(graph, make_unpacker(pass, packer), send->outputs,
                                          consumer->mesh, location);
  append_led_by(pass, unpack, -1);
  for (int i = 0; i < bundle->slots.count; i++) {
    consumer->inputs[bundle->slots.items[i]] = unpack->outputs[i];
  }
}

static void bundle_inputs(rebuilder *pass, mr_vertex *consumer, const int *use_counts) {
  MR_LIST(bundle) bundles = {0};
  mr_map indices = {0};
  for (int i = 0; i < consumer->input_count; i++) {
    int source = bundled_source(pass->graph, consumer->inputs[i], use_counts);
    if (source < 0) continue;
    const mr_wire *wire = mr_wire_at(pass->graph, source);
    int key[] = {wire->producer, (int)wire->type->element};
    int *index = mr_number_slot(pass->scratch, &indices, key, sizeof key);
    if (*index < 0) {
      *index = bundles.count;
      MR_PUSH(pass->scratch, &bundles, (bundle){.producer = wire->producer});
    }
    MR_PUSH(pass->scratch, &bundles.items[*index].slots, i);
    MR_PUSH(pass->scratch, &bundles.items[*index].sources, source);
  }
  for (int i = 0; i < bundles.count; i++) {
    if (bundles.items[i].slots.count > 1) send_bundle(pass, &bundles.items[i], consumer);
  }
}

mr_status mr_merge_transfers(mr_flow_graph *graph) {
  rebuilder pass = {.graph = graph, .scratch = mr_arena_create_child(graph->arena)};
  const int *use_counts = mr_flow_count_uses(pass.scratch, graph);
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    int first_helper = graph->vertices.count;
    if (old.items[v]->piece) bundle_inputs(&pass, old.items[v], use_counts);
    append_leader(&pass, old.items[v], first_helper);
  }
  return finish(&pass);
}

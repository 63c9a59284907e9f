// Only a step that is a call already gets a probe, and so do the loops around such steps and the
// outermost loops. So no tight loop gains an instruction or loses a register.
#include "compiler/codegen/plan/probes.h"

#include <string.h>

#include "backends/cpu/probes.h"
#include "ir/cost.h"

enum { MOST_NAMED_OPS = 3, MOST_SCOPES = 32 };

typedef struct prober {
  mr_arena *arena;  // The program's.
  mr_native_plan *plan;
  const mr_op_role *roles;
  int64_t *live_bytes;  // By position.
  MR_LIST(mr_trace_label) labels;
} prober;

// The ops that one step computes, and the values that it takes from memory.
typedef struct step_work {
  mr_arena *arena;
  mr_map seen;
  MR_LIST(const mr_op *) ops;
  MR_LIST(double) flops;
  double bytes;
} step_work;

static void count_live_bytes(prober *p) {
  const mr_native_plan *plan = p->plan;
  int end = plan->body.end;
  p->live_bytes = MR_NEW_ARRAY(plan->arena, int64_t, end + 2);
  for (int i = 0; i < plan->buffers.count; i++) {
    const mr_buffer *buffer = plan->buffers.items[i];
    if (buffer->kind != MR_BUFFER_ARENA || buffer->first > mr_min(buffer->last, end)) continue;
    p->live_bytes[mr_max(buffer->first, 0)] += buffer->size;
    p->live_bytes[mr_min(buffer->last, end) + 1] -= buffer->size;
  }
  for (int i = 1; i <= end; i++) p->live_bytes[i] += p->live_bytes[i - 1];
}

static bool is_new(step_work *work, const void *item) {
  if (mr_map_get(&work->seen, item)) return false;
  mr_map_put(work->arena, &work->seen, item, item);
  return true;
}

static void add_op(step_work *work, const mr_op *op) {
  if (!is_new(work, op)) return;
  MR_PUSH(work->arena, &work->ops, op);
  MR_PUSH(work->arena, &work->flops, mr_op_flops(op));
}

static step_work find_work(const prober *p, mr_arena *scratch, const mr_step *step) {
  step_work work = {scratch};
  add_op(&work, step->op);
  if (step->group) add_op(&work, step->group->root);
  for (int i = 0; i < work.ops.count; i++) {
    const mr_op *op = work.ops.items[i];
    for (int j = 0; j < op->operand_count; j++) {
      const mr_op *producer = op->operands[j]->producer;
      const mr_op_role *role = producer ? &p->roles[producer->id] : NULL;
      bool is_inside = role && step->group && op->opcode != MR_OP_KERNEL_CALL &&
                       (role->is_fused || role->group == step->group);
      if (is_inside) {
        add_op(&work, producer);
      } else if (is_new(&work, op->operands[j])) {
        work.bytes += mr_operand_bytes(op, j);
      }
    }
  }
  mr_value_list results = mr_step_results(scratch, step);
  for (int i = 0; i < results.count; i++) work.bytes += mr_written_bytes(results.items[i]);
  return work;
}

static const char *short_name(const mr_op *op) {
  const char *name = op->name;
  if (op->opcode == MR_OP_KERNEL_CALL) {
    name = mr_get_text(op->attributes, "computes", mr_get_text(op->attributes, "kernel", name));
  }
  const char *dot = strchr(name, '.');
  return dot ? dot + 1 : name;
}

// A kernel call outweighs its epilogue, whatever is known of its arithmetic.
static int dearest_op(const step_work *work) {
  int best = 0;
  for (int i = 1; i < work->ops.count; i++) {
    if (work->flops.items[i] > work->flops.items[best]) best = i;
  }
  bool is_call = work->ops.items[0]->opcode == MR_OP_KERNEL_CALL && work->flops.items[0] >= 0;
  return is_call ? 0 : best;
}

// Such as "dot_general+add+tanh". It uses up the counts of flops.
static const char *name_work(mr_arena *arena, step_work *work) {
  const char *names[MOST_NAMED_OPS];
  mr_writer text = {.arena = work->arena};
  for (int count = 0; count < MOST_NAMED_OPS; count++) {
    int dearest = dearest_op(work);
    if (count && work->flops.items[dearest] <= 0) break;
    names[count] = short_name(work->ops.items[dearest]);
    mr_write_format(&text, "%s%s", count ? "+" : "", names[count]);
    for (int i = 0; i < work->ops.count; i++) {
      if (strcmp(short_name(work->ops.items[i]), names[count]) == 0) work->flops.items[i] = -1;
    }
  }
  return mr_arena_copy_text(arena, text.data, text.size);
}

// The scopes in an inlined function continue that of its call.
static void write_scope(mr_writer *text, const mr_location *location, int *parts_left) {
  if (!location || --*parts_left < 0) return;
  if (location->kind == MR_LOCATION_CALL_SITE) {
    for (int i = location->child_count; i-- > 0;) {
      write_scope(text, location->children[i], parts_left);
    }
    return;
  }
  const char *name = mr_location_find_name(location);
  if (name) mr_write_format(text, "%s%s", text->size ? "/" : "", name);
}

static void locate(mr_arena *arena, mr_arena *scratch, const mr_location *location,
                   mr_trace_label *label) {
  const mr_location *file = mr_location_find_file(location);
  if (file) label->source = mr_arena_format(arena, "%s:%d", file->text, file->line);
  mr_writer scope = {.arena = scratch};
  write_scope(&scope, location, &(int){MOST_SCOPES});
  label->scope = mr_arena_copy_text(arena, mr_writer_text(&scope), scope.size);
}

static const char *type_text(mr_arena *arena, mr_arena *scratch, const mr_value *value) {
  mr_writer text = {.arena = scratch};
  mr_write_format(&text, "%s[", mr_element_type_name(value->type->element));
  for (int axis = 0; axis < mr_rank(value); axis++) {
    mr_write_format(&text, "%s%lld", axis ? "," : "", (long long)mr_dimension(value, axis));
  }
  return mr_arena_format(arena, "%s]", text.data);
}

static bool is_collective(const mr_op *op) {
  static const char prefix[] = "mr_device_";
  return op->opcode == MR_OP_KERNEL_CALL && mr_op_has_side_effect(op) &&
         strncmp(mr_get_text(op->attributes, "kernel", ""), prefix, sizeof prefix - 1) == 0;
}

static int64_t whole_number(double amount) {
  return amount < 1e18 ? (int64_t)amount : (int64_t)1e18;
}

static mr_trace_label describe_kernel(const prober *p, mr_arena *scratch, const mr_step *step) {
  step_work work = find_work(p, scratch, step);
  double flops = 0;
  for (int i = 0; i < work.ops.count; i++) flops += work.flops.items[i];
  mr_trace_label label = {is_collective(step->op) ? MR_TRACE_COLLECTIVE : MR_TRACE_KERNEL,
                          .flops = whole_number(flops), .bytes = whole_number(work.bytes)};
  const mr_op *dearest = work.ops.items[dearest_op(&work)];
  const mr_location *location = dearest->location;
  for (int i = 0; i < work.ops.count && !mr_location_find_file(location); i++) {
    if (mr_location_find_file(work.ops.items[i]->location)) location = work.ops.items[i]->location;
  }
  locate(p->arena, scratch, location, &label);
  if (dearest->result_count) label.type = type_text(p->arena, scratch, dearest->results[0]);
  label.name = name_work(p->arena, &work);
  return label;
}

static void add_probe(prober *p, mr_step *step) {
  mr_arena *scratch = mr_arena_create_child(p->plan->arena);
  mr_trace_label label = {MR_TRACE_LOOP, step->frame ? "tiles" : "while"};
  if (step->kind == MR_STEP_WHILE) {
    locate(p->arena, scratch, step->op->location, &label);
  } else {
    label = describe_kernel(p, scratch, step);
  }
  label.live_bytes = p->live_bytes[step->begin];
  step->probe = p->labels.count;
  step->leaves_probe = true;
  MR_PUSH(p->arena, &p->labels, label);
  mr_arena_destroy(scratch);
}

// `depth` counts the probes around the sequence. Says whether it has any inside.
static bool probe_sequence(prober *p, const mr_sequence *sequence, int depth) {
  bool has_probes = false;
  mr_step *previous = NULL;
  for (int i = 0; i < sequence->steps.count; i++) {
    mr_step *step = sequence->steps.items[i];
    if (step->kind == MR_STEP_VIEW) continue;
    bool is_timed_loop = step->kind == MR_STEP_WHILE && depth + 1 < MR_DEEPEST_PROBE;
    bool holds_probes = false;
    for (int j = 0; j < step->sequence_count; j++) {
      holds_probes |= probe_sequence(p, &step->sequences[j], depth + is_timed_loop);
    }
    bool is_call = step->kind == MR_STEP_CALL || (step->kind == MR_STEP_LOOPS && step->routine);
    if (is_call || (is_timed_loop && (holds_probes || depth == 1))) {
      add_probe(p, step);
      if (previous) previous->leaves_probe = false;  // One reading of the clock serves both.
    }
    previous = is_call ? step : NULL;
    has_probes |= holds_probes || step->probe;
  }
  return has_probes;
}

void mr_plan_probes(mr_arena *arena, mr_native_plan *plan, const mr_op_role *roles,
                    mr_native_program *program) {
  prober p = {arena, plan, roles};
  count_live_bytes(&p);
  MR_PUSH(arena, &p.labels, (mr_trace_label){MR_TRACE_LOOP, "small ops between kernels"});
  probe_sequence(&p, &plan->body, 1);
  program->probes = p.labels.items;
  program->probe_count = p.labels.count;
}

#include "layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANK = 32, MOST_TILES_SHOWN = 8, CELL_CAPACITY = 24, MOST_USERS_SHOWN = 12 };

// An argument, or a result after them.
typedef struct placed {
  const mr_parameter *parameter;
  const mr_sharding *sharding;
} placed;

static placed placed_at(const mr_executable *executable, int index) {
  const mr_signature *signature = mr_executable_signature(executable);
  int result = index - signature->argument_count;
  if (result < 0) {
    return (placed){signature->arguments[index],
                    mr_executable_argument_sharding(executable, index)};
  }
  return (placed){signature->results[result], mr_executable_result_sharding(executable, result)};
}

static int tile_count(const mr_sharding *sharding, int dimension) {
  int part_count = 0;
  const mr_axis_part *parts = mr_sharding_axes(sharding, dimension, &part_count);
  int count = 1;
  for (int i = 0; i < part_count; i++) count *= parts[i].size;
  return count;
}

// The last dimension that is cut runs across, unless it is the first of several. The others run
// down.
typedef struct picture {
  const mr_sharding *sharding;
  int rank;
  int across;
  int64_t tile_counts[MOST_RANK];
  int row_count;
  int column_count;
} picture;

static picture plan_picture(placed item) {
  picture plan = {item.sharding, item.parameter->type.rank, .row_count = 1, .column_count = 1};
  plan.across = plan.rank - 1;
  for (int i = 0; i < plan.rank; i++) {
    plan.tile_counts[i] = tile_count(item.sharding, i);
    plan.row_count *= (int)plan.tile_counts[i];
    if (i > 0 && plan.tile_counts[i] > 1) plan.across = i;
  }
  if (plan.rank) plan.column_count = (int)plan.tile_counts[plan.across];
  plan.row_count /= plan.column_count;
  return plan;
}

// In an array with one element for each tile, a device's box starts at its tile.
static int cell_of(const picture *plan, int position) {
  int64_t starts[MOST_RANK];
  int64_t sizes[MOST_RANK];
  mr_array_type tiles = {MR_F32, plan->rank, plan->tile_counts};
  mr_status status = mr_sharding_index_domain(plan->sharding, tiles, position, starts, sizes);
  mr_status_destroy(status);
  int64_t cell = 0;
  for (int i = 0; !status && i < plan->rank; i++) cell = cell * plan->tile_counts[i] + starts[i];
  return (int)cell;
}

static void add_device(char *cell, int id) {
  size_t length = strlen(cell);
  if (length && cell[length - 1] == '.') return;
  char entry[16];
  size_t size = (size_t)snprintf(entry, sizeof entry, "%s%d", length ? "," : "", id);
  bool fits = length + size + sizeof ",..." <= CELL_CAPACITY;
  snprintf(cell + length, CELL_CAPACITY - length, "%s", fits ? entry : ",...");
}

static void print_rule(int column_count, int width) {
  printf("    +");
  for (int column = 0; column < column_count && column < MOST_TILES_SHOWN; column++) {
    printf("%.*s+", width + 2, "--------------------------------");
  }
  putchar('\n');
}

static void draw(const picture *plan) {
  size_t cell_count = (size_t)plan->row_count * plan->column_count;
  char(*cells)[CELL_CAPACITY] = allocate(cell_count, CELL_CAPACITY);
  int width = 0;
  for (int position = 0; position < mr_sharding_device_count(plan->sharding); position++) {
    char *cell = cells[cell_of(plan, position)];
    add_device(cell, mr_sharding_device_id(plan->sharding, position));
    if ((int)strlen(cell) > width) width = (int)strlen(cell);
  }
  print_rule(plan->column_count, width);
  for (int row = 0; row < plan->row_count && row < MOST_TILES_SHOWN; row++) {
    printf("    |");
    for (int column = 0; column < plan->column_count && column < MOST_TILES_SHOWN; column++) {
      printf(" %-*s |", width, cells[row * plan->column_count + column]);
    }
    puts(plan->column_count > MOST_TILES_SHOWN ? " ..." : "");
    print_rule(plan->column_count, width);
  }
  if (plan->row_count > MOST_TILES_SHOWN) puts("    ...");
  free(cells);
}

static bool look_alike(placed a, placed b) {
  return mr_array_type_equal(a.parameter->type, b.parameter->type) &&
         mr_sharding_equivalent(a.sharding, b.sharding);
}

// Names all that are laid out as `first` is, and marks them as shown.
static void print_users(const mr_executable *executable, int first, int total, bool *is_shown) {
  int argument_count = mr_executable_signature(executable)->argument_count;
  int user_count = 0;
  for (int i = first, previous = -1; i < total; i++) {
    if (is_shown[i] || !look_alike(placed_at(executable, first), placed_at(executable, i)))
      continue;
    is_shown[i] = true;
    bool is_result = i >= argument_count;
    if (++user_count > MOST_USERS_SHOWN) continue;
    if (previous < 0 || (is_result && previous < argument_count)) {
      printf("%s%s", previous < 0 ? "\n  " : "; ", is_result ? "result" : "argument");
    } else {
      putchar(',');
    }
    printf(" %d", is_result ? i - argument_count : i);
    previous = i;
  }
  if (user_count > MOST_USERS_SHOWN) printf(" and %d more", user_count - MOST_USERS_SHOWN);
}

static mr_array_type shard_type(placed item, int64_t *storage) {
  mr_array_type type = item.parameter->type;
  mr_status status = mr_sharding_shard_shape(item.sharding, type, storage);
  mr_status_destroy(status);
  if (!status) type.dimensions = storage;
  return type;
}

static void print_pictures(const mr_executable *executable) {
  const mr_signature *signature = mr_executable_signature(executable);
  int total = signature->argument_count + signature->result_count;
  bool *is_shown = allocate((size_t)total, sizeof *is_shown);
  printf("\nlayouts: the devices that hold each tile\n");
  for (int i = 0; i < total; i++) {
    if (is_shown[i]) continue;
    placed item = placed_at(executable, i);
    print_users(executable, i, total, is_shown);
    int64_t dimensions[MOST_RANK];
    printf(": %s in shards of %s%s%s\n", item.parameter->type_text,
           TYPE_TEXT(shard_type(item, dimensions)),
           tile_count(item.sharding, MR_AXES_UNREDUCED) > 1 ? ", unreduced" : "",
           tile_count(item.sharding, MR_AXES_MANUAL) > 1 ? ", manual" : "");
    picture plan = plan_picture(item);
    draw(&plan);
  }
  free(is_shown);
}

static void print_collectives(const mr_executable *executable) {
  printf("\ncollectives: the bytes of one device's results\n");
  double total = 0;
  const mr_collective_summary *item = NULL;
  for (int i = 0; (item = mr_executable_collective(executable, i)); i++) {
    printf("  %-20s of %-3d %10s%s  %.60s%s  %s\n", item->op, item->group_size,
           BYTES_TEXT((double)item->bytes), item->is_in_loop ? " each iteration" : "", item->types,
           strlen(item->types) > 60 ? "..." : "", item->source);
    total += (double)item->bytes;
  }
  printf("  %-27s %10s\n", "total", BYTES_TEXT(total));
}

void print_layouts(const mr_executable *executable) {
  if (mr_executable_device_count(executable) == 1 || !mr_executable_memory(executable)) return;
  print_pictures(executable);
  if (mr_executable_collective(executable, 0)) print_collectives(executable);
  const mr_gathered_op *item = NULL;
  for (int i = 0; (item = mr_executable_gathered_op(executable, i)); i++) {
    if (i == 0) puts("\nops that gather their operands, because they cannot be split as those are");
    printf("  %s  %s\n", item->op, item->source);
  }
}

static void describe_placement(placed item, json_t *object) {
  json_t *devices = json_array();
  for (int i = 0; i < mr_sharding_device_count(item.sharding); i++) {
    json_array_append_new(devices, json_integer(mr_sharding_device_id(item.sharding, i)));
  }
  int64_t dimensions[MOST_RANK];
  mr_array_type type = shard_type(item, dimensions);
  json_t *shape = json_array();
  for (int i = 0; i < type.rank; i++)
    json_array_append_new(shape, json_integer(type.dimensions[i]));
  json_object_set_new(object, "devices", devices);
  json_object_set_new(object, "shard_shape", shape);
}

void describe_layouts(const mr_executable *executable, json_t *object) {
  if (!mr_executable_memory(executable)) return;
  const mr_signature *signature = mr_executable_signature(executable);
  for (int i = 0; i < signature->argument_count + signature->result_count; i++) {
    int result = i - signature->argument_count;
    json_t *list = json_object_get(object, result < 0 ? "arguments" : "results");
    describe_placement(placed_at(executable, i), json_array_get(list, result < 0 ? i : result));
  }
  json_t *collectives = json_array();
  const mr_collective_summary *item = NULL;
  for (int i = 0; (item = mr_executable_collective(executable, i)); i++) {
    json_array_append_new(
        collectives,
        json_pack("{so si sI sb so so}", "op", json_text(item->op), "group_size", item->group_size,
                  "bytes", (json_int_t)item->bytes, "in_loop", item->is_in_loop, "types",
                  json_text(item->types), "source", json_text(item->source)));
  }
  json_t *gathered = json_array();
  const mr_gathered_op *op = NULL;
  for (int i = 0; (op = mr_executable_gathered_op(executable, i)); i++) {
    json_array_append_new(
        gathered, json_pack("{so so}", "op", json_text(op->op), "source", json_text(op->source)));
  }
  json_object_set_new(object, "collectives", collectives);
  json_object_set_new(object, "gathered_ops", gathered);
}

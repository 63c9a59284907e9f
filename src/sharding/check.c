// Checks a sharding against its mesh and its array.
#include "sharding/sharding.h"

// Two parts of one axis may be used together if one ends where, or a whole factor before, the other
// starts.
static bool parts_clash(mr_axis_part a, mr_axis_part b) {
  if (a.axis != b.axis) return false;
  if (a.size == 1 && b.size == 1) return true;
  return b.pre_size % (a.pre_size * a.size) != 0 && a.pre_size % (b.pre_size * b.size) != 0;
}

static bool clashes_with_earlier(const mr_sharding *sharding, int list, int position) {
  mr_axis_part part = mr_sharding_list(sharding, list).items[position];
  for (int earlier = 0; earlier <= list; earlier++) {
    mr_axis_parts parts = mr_sharding_list(sharding, earlier);
    for (int i = 0; i < (earlier == list ? position : parts.count); i++) {
      if (parts_clash(part, parts.items[i])) return true;
    }
  }
  return false;
}

typedef struct refusal {
  mr_arena *arena;
  const mr_sharding *sharding;
  mr_status cause;
} refusal;

static mr_status spell_refusal(void *state) {
  refusal *refusal = state;
  const char *text = mr_sharding_text(refusal->arena, refusal->sharding, MR_MESH_INLINE);
  refusal->cause = mr_status_add_context(refusal->cause, "%s", text);
  return MR_OK;
}

// Without memory for the text, the cause stands alone.
static mr_status refuse(const mr_sharding *sharding, mr_status cause) {
  refusal refusal = {mr_arena_create(NULL), sharding, cause};
  if (refusal.arena) mr_status_destroy(mr_guard(spell_refusal, &refusal));
  mr_arena_destroy(refusal.arena);
  return refusal.cause;
}

static mr_status check_parts(const mr_mesh *mesh, mr_axis_parts parts) {
  for (int i = 0; i < parts.count; i++) {
    mr_axis_part part = parts.items[i];
    if (part.axis < 0 || part.axis >= mesh->axis_count) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the mesh has no axis %d", part.axis);
    }
    mr_mesh_axis axis = mesh->axes[part.axis];
    if (part.pre_size < 1 || part.size < 1 || axis.size % ((int64_t)part.pre_size * part.size)) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "the sub-axis \"%s\":(%d)%d does not divide an axis of size %d",
                              axis.name, part.pre_size, part.size, axis.size);
    }
  }
  return MR_OK;
}

mr_status mr_sharding_check(const mr_sharding *sharding, mr_integers shape) {
  MR_TRY(mr_mesh_check(sharding->mesh));
  int list_count = sharding->rank + MR_OTHER_LIST_COUNT;
  for (int list = 0; list < list_count; list++) {
    MR_TRY(check_parts(sharding->mesh, mr_sharding_list(sharding, list)));
  }
  for (int list = 0; list < list_count; list++) {
    mr_axis_parts parts = mr_sharding_list(sharding, list);
    for (int i = 0; i < parts.count; i++) {
      if (!clashes_with_earlier(sharding, list, i)) continue;
      const char *name = sharding->mesh->axes[parts.items[i].axis].name;
      return refuse(sharding,
                    mr_status_create(MR_INVALID_ARGUMENT, "the axis \"%s\" is used twice", name));
    }
  }
  if (sharding->rank == 0 || sharding->rank == shape.count) return MR_OK;
  return refuse(sharding, mr_status_create(MR_INVALID_ARGUMENT,
                                           "the sharding has %d dimensions, but the array has %d",
                                           sharding->rank, shape.count));
}

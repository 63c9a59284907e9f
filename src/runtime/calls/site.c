#include "runtime/calls/site.h"

#include <string.h>

#include "base/element_type.h"
#include "runtime/image.h"

static void archive_attribute(mr_archive *archive, mr_call_attribute *attribute, int depth);

static void archive_entries(mr_archive *archive, mr_call_attribute *dictionary, int depth) {
  mr_call_attribute *entries = (mr_call_attribute *)dictionary->data;
  int count = (int)dictionary->count;
  MR_ARCHIVE_LIST(archive, entries, count);
  archive->is_malformed |= depth > MR_MOST_ATTRIBUTE_DEPTH;
  for (int i = 0; i < count && !archive->is_malformed; i++) {
    archive_attribute(archive, &entries[i], depth + 1);
  }
  if (!archive->arena) return;
  dictionary->data = entries;
  dictionary->count = (size_t)count;
}

// A string is saved with its zero.
static void archive_data(mr_archive *archive, mr_call_attribute *attribute) {
  bool is_string = attribute->kind == MR_CALL_STRING;
  size_t item_size = is_string ? 1 : (size_t)mr_traits(attribute->element)->size;
  mr_bytes bytes = {attribute->data, (attribute->count + is_string) * item_size};
  mr_archive_bytes(archive, &bytes);
  if (!archive->arena) return;
  bool has_end = bytes.size && !((const char *)bytes.data)[bytes.size - 1];
  if (!item_size || (is_string && !has_end)) {
    archive->is_malformed = true;
    return;
  }
  attribute->data = bytes.data;
  attribute->count = bytes.size / item_size - is_string;
  archive->is_malformed |= attribute->kind == MR_CALL_SCALAR && attribute->count != 1;
}

static void archive_attribute(mr_archive *archive, mr_call_attribute *attribute, int depth) {
  mr_archive_text(archive, &attribute->name);
  mr_archive_int(archive, (int *)&attribute->kind);
  mr_archive_int(archive, (int *)&attribute->element);
  archive->is_malformed |= (unsigned)attribute->kind > MR_CALL_DICTIONARY ||
                           (unsigned)attribute->element >= MR_ELEMENT_TYPE_COUNT;
  if (attribute->kind == MR_CALL_DICTIONARY) {
    archive_entries(archive, attribute, depth);
  } else {
    archive_data(archive, attribute);
  }
}

void mr_call_site_fields(mr_archive *archive, void *object) {
  mr_call_site *site = object;
  mr_archive_int(archive, (int *)&site->kind);
  mr_archive_text(archive, &site->name);
  mr_archive_text(archive, &site->source);
  mr_archive_int(archive, &site->api_version);
  mr_archive_bool(archive, &site->returns_tuple);
  MR_ARCHIVE_LIST(archive, site->values, site->value_count);
  for (int i = 0; i < site->value_count; i++) {
    mr_archive_array_type(archive, &site->values[i].type);
    mr_archive_int(archive, &site->values[i].alias);
    archive->is_malformed |= site->values[i].alias >= site->value_count;
  }
  mr_archive_int(archive, &site->argument_count);
  archive_attribute(archive, &site->attributes, 0);
  archive->is_malformed |= (unsigned)site->kind >= MR_SITE_KIND_COUNT ||
                           (unsigned)site->argument_count > (unsigned)site->value_count ||
                           site->attributes.kind != MR_CALL_DICTIONARY;
}

void mr_archive_call_sites(mr_archive *archive, mr_call_sites *sites) {
  MR_ARCHIVE_LIST(archive, sites->items, sites->count);
  for (int i = 0; i < sites->count; i++) {
    mr_archive_record(archive, mr_call_site_fields, &sites->items[i]);
  }
}

const mr_call_attribute *mr_call_attribute_find(const mr_call_attribute *dictionary,
                                                const char *name) {
  if (!dictionary || dictionary->kind != MR_CALL_DICTIONARY) return NULL;
  const mr_call_attribute *entries = dictionary->data;
  for (size_t i = 0; i < dictionary->count; i++) {
    if (strcmp(entries[i].name, name) == 0) return &entries[i];
  }
  return NULL;
}

mr_status mr_call_get_number(const mr_call *call, const char *name, double *out_number) {
  const mr_call_attribute *found = mr_call_attribute_find(call->attributes, name);
  if (!found || found->kind != MR_CALL_SCALAR) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected a number as the attribute '%s'", name);
  }
  *out_number = mr_load_real(found->element, found->data, 0);
  return MR_OK;
}

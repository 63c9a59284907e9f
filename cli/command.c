#include "command.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "literal.h"

typedef enum flag_kind { SWITCH, TEXT, WORDS, COUNT, AMOUNT, SIZE } flag_kind;

typedef struct flag {
  const char *name;
  const char *value_name;
  flag_kind kind;
  size_t offset;
  const char *help;
} flag;

#define AT(field) offsetof(command_line, field)

static const flag flags[] = {
    {"-o", "FILE", TEXT, AT(output), "write to FILE; - is standard output"},
    {"--expect", "FILE", TEXT, AT(expect), "compare the results with those in FILE"},
    {"--tolerance", "T", AMOUNT, AT(tolerance), "allow errors of T times the largest magnitude"},
    {"--timeout", "S", AMOUNT, AT(timeout), "stop the run after S seconds"},
    {"--seconds", "S", AMOUNT, AT(seconds), "measure for S seconds (default 1)"},
    {"--profile", "FILE", TEXT, AT(profile),
     "save a profile: .html, .json, .xplane.pb or a folder"},
    {"--profile-server", "URL", TEXT, AT(profile_server), "listen there for `meshrun profile`"},
    {"--host-trace", "LEVEL", TEXT, AT(host_trace), "off, brief or full (the default)"},
    {"--device-trace", "LEVEL", TEXT, AT(device_trace), "off, brief or full (the default)"},
    {"--event-limit", "N", COUNT, AT(event_limit), "keep at most N events (default 200000)"},
    {"--ignore-extra", "", SWITCH, AT(ignores_extra), "skip named inputs that fit no argument"},
    {"--json", "", SWITCH, AT(as_json), "print one JSON object"},
    {"--text", "", SWITCH, AT(shows_text), "print the optimised program too"},
    {"--plan", "", SWITCH, AT(shows_plan), "print each mesh's calls, transfers and frees too"},
    {"--svg", "FILE", TEXT, AT(svg), "draw a pipeline's schedule into FILE"},
    {"--passes", "LIST", TEXT, AT(passes), "run these passes, as in inline,simplify"},
    {"--link", "FILE", WORDS, AT(links), "resolve declarations by the functions of FILE"},
    {"--list", "", SWITCH, AT(lists_passes), "list the passes"},
    {"--locations", "", SWITCH, AT(shows_locations), "print source locations"},
    {"--wrt", "LIST", TEXT, AT(wrt), "the arguments to take gradients for, as in 0,1"},
    {"--mode", "NAME", TEXT, AT(mode), "make a forward or a reverse derivative, with seeds"},
    {"--arguments", "LIST", TEXT, AT(argument_activities),
     "constant, active or duplicated, for each"},
    {"--results", "LIST", TEXT, AT(result_activities), "the same or dropped, for each result"},
    {"--forward-rules", "LIST", TEXT, AT(forward_rules), "for custom calls, as in TARGET=FILE"},
    {"--reverse-rules", "LIST", TEXT, AT(reverse_rules), "the same for reverse mode"},
    {"--loop-memory", "SIZE", SIZE, AT(loop_memory), "bytes that a loop may keep (default 2G)"},
    {"--target", "TRIPLE", TEXT, AT(target), "compile for x86_64-linux-gnu or aarch64-linux-gnu"},
    {"--cpu", "NAME", TEXT, AT(cpu), "compile for this CPU, such as x86-64-v3"},
    {"--shapes", "LIST", TEXT, AT(shapes), "bind symbolic dimensions, as in b=8,n=3"},
    {"--pipeline", "CONFIG", TEXT, AT(pipeline), "cut into a pipeline, by a JSON file or auto:N"},
    {"--entry", "NAME", TEXT, AT(entry), "use this function in place of main"},
    {"--platform", "NAME", TEXT, AT(platform), "read an export as for cpu, cuda, rocm or tpu"},
    {"--keep-subnormals", "", SWITCH, AT(keeps_subnormals), "do not flush subnormals to zero"},
    {"--load", "LIB", WORDS, AT(libraries), "load calls or passes; LIB:NAME=SYMBOL,... renames"},
    {"--llvm-ir", "FILE", WORDS, AT(llvm_files),
     "link in LLVM IR, whose functions serve custom calls"},
    {"--llvm-option", "OPTION", WORDS, AT(llvm_options), "pass one of LLVM's own options"},
    {"--infeed", "FILE", TEXT, AT(infeed), "queue the tensors in FILE for the program's infeed"},
    {"--outfeed", "FILE", TEXT, AT(outfeed), "write the program's outfeed to FILE"},
    {"--dump", "DIR", TEXT, AT(dump), "write the compiler's stages into DIR"},
    {"--no-cache", "", SWITCH, AT(skips_cache), "do not use the compile cache"},
    {"--listen", "URL", TEXT, AT(listen),
     "tcp://127.0.0.1:PORT, tls+tcp://HOST:PORT or ipc://PATH"},
    {"--certificate", "FILE", TEXT, AT(certificate), "present this certificate, in PEM"},
    {"--key", "FILE", TEXT, AT(key), "the certificate's key, if it is in a file of its own"},
    {"--custom-calls", "LIST", TEXT, AT(custom_calls),
     "allow these too, as in rms_norm,cusolver_*"},
    {"--message-limit", "SIZE", SIZE, AT(message_limit),
     "bytes of a shard or program (default 2G)"},
    {"--clients", "N", COUNT, AT(clients), "take at most N clients at once (default 64)"},
    {"--heartbeat", "S", AMOUNT, AT(heartbeat), "beat every S seconds; 10 missed beats are a loss"},
    {"--flops", "F", AMOUNT, AT(model.flops_per_second), "of a device's products (default 200e9)"},
    {"--memory-bandwidth", "B", AMOUNT, AT(model.bytes_per_second),
     "of a device, in bytes (default 100e9)"},
    {"--fragment-time", "S", AMOUNT, AT(model.fragment_seconds), "to start each fragment"},
    {"--bandwidth", "B", AMOUNT, AT(model.link.bytes_per_second),
     "of each device's link, in bytes"},
    {"--latency", "S", AMOUNT, AT(model.link.latency_seconds), "of a link"},
    {"--host-devices", "N", COUNT, AT(devices_per_host), "devices in each host (default 1)"},
    {"--host-bandwidth", "B", AMOUNT, AT(model.host_link.bytes_per_second),
     "of the links within a host"},
    {"--host-latency", "S", AMOUNT, AT(model.host_link.latency_seconds),
     "of the links within a host"},
    {"--backend", "NAME", TEXT, AT(backend), "cpu (the default), pjrt:PATH or remote:URL"},
    {"--threads", "N", COUNT, AT(threads), "use at most N threads (default: the usable CPUs)"},
    {"--devices", "N", COUNT, AT(devices), "make N devices (default: what the program needs)"},
    {"--memory-limit", "SIZE", SIZE, AT(memory_limit), "bytes for each device, as in 512M"},
};

static bool takes(const command *chosen, const flag *candidate) {
  size_t length = strlen(candidate->name);
  for (const char *item = chosen->flags; *item; item += strcspn(item, " ") + 1) {
    if (strncmp(item, candidate->name, length) == 0 && item[length] == ' ') return true;
  }
  return false;
}

static mr_status find_flag(const command *chosen, const char *name, const flag **out_flag) {
  if (strcmp(name, "--output") == 0) name = "-o";
  suggestion search = {.word = name};
  for (const flag *candidate = flags; candidate < flags + COUNT_OF(flags); candidate++) {
    if (!takes(chosen, candidate)) continue;
    *out_flag = candidate;
    if (strcmp(candidate->name, name) == 0) return MR_OK;
    if (strlen(name) > 2) consider(&search, candidate->name);
  }
  if (search.best)
    return BAD_INPUT("%s has no flag %s%s", chosen->name, name, suggestion_text(&search));
  return BAD_INPUT("%s has no flag %s; see `meshrun %s --help`", chosen->name, name, chosen->name);
}

static mr_status read_number(const flag *option, const char *text, double *out_number) {
  static const char units[] = "KMGT";
  char *end = NULL;
  double number = strtod(text, &end);
  const char *unit = option->kind == SIZE && *end ? strchr(units, *end) : NULL;
  if (unit) {
    number = ldexp(number, 10 * (int)(unit - units + 1));
    end++;
  }
  bool is_valid = end != text && !*end && number > 0 && number < 1e18;
  if (option->kind == COUNT) is_valid &= number == floor(number) && number <= INT_MAX;
  if (!is_valid) {
    return BAD_INPUT("%s takes a positive %s, not '%s'", option->name,
                     option->kind == COUNT ? "integer" : "number", text);
  }
  *out_number = number;
  return MR_OK;
}

static mr_status store(const flag *option, const char *value, command_line *line) {
  void *field = (char *)line + option->offset;
  if (option->kind == SWITCH) {
    if (value) return BAD_INPUT("%s takes no value", option->name);
    *(bool *)field = true;
    return MR_OK;
  }
  if (!value || !*value) return BAD_INPUT("%s needs a value: %s", option->name, option->value_name);
  if (option->kind == TEXT) {
    *(const char **)field = value;
    return MR_OK;
  }
  if (option->kind == WORDS) {
    word_list *list = field;
    list->items =
        (const char **)reallocate((void *)list->items, (size_t)list->count + 1, sizeof value);
    list->items[list->count++] = value;
    return MR_OK;
  }
  if (option->kind != COUNT) return read_number(option, value, field);
  double count = 0;
  TRY(read_number(option, value, &count));
  *(int *)field = (int)count;
  return MR_OK;
}

static bool names_standard_input(const char *word) {
  const char *equals = word ? strrchr(word, '=') : NULL;
  return word && strcmp(equals ? equals + 1 : word, "-") == 0;
}

static mr_status check_operands(const command *chosen, const command_line *line) {
  int readers = names_standard_input(line->expect) + names_standard_input(line->pipeline);
  for (int i = 0; i < line->operand_count; i++) readers += names_standard_input(line->operands[i]);
  if (readers > 1) return BAD_INPUT("only one file can come from standard input; name the others");
  if (line->operand_count > chosen->most_operands) {
    return BAD_INPUT("unexpected '%s'; usage: meshrun %s %s", line->operands[chosen->most_operands],
                     chosen->name, chosen->operands);
  }
  if (line->operand_count >= chosen->least_operands) return MR_OK;
  return BAD_INPUT("a file is missing; usage: meshrun %s %s", chosen->name, chosen->operands);
}

mr_status parse_command_line(const command *chosen, int count, char **arguments,
                             command_line *out_line) {
  *out_line = (command_line){.operands = (const char **)allocate((size_t)count, sizeof(char *))};
  bool allows_flags = true;
  for (int i = 0; i < count; i++) {
    char *word = arguments[i];
    if (!allows_flags || word[0] != '-' || !word[1] || is_literal(word)) {
      out_line->operands[out_line->operand_count++] = word;
    } else if (strcmp(word, "--") == 0) {
      allows_flags = false;
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
      out_line->wants_help = true;
      return MR_OK;
    } else {
      char name[64];
      size_t length = strcspn(word, "=");
      snprintf(name, sizeof name, "%.*s", (int)length, word);
      const flag *option = NULL;
      TRY(find_flag(chosen, name, &option));
      const char *value = word[length] ? word + length + 1 : NULL;
      if (!value && option->kind != SWITCH && i + 1 < count) value = arguments[++i];
      TRY(store(option, value, out_line));
    }
  }
  return check_operands(chosen, out_line);
}

void print_command_help(const command *chosen) {
  printf("usage: meshrun %s %s\n\n%s.\n\n%s\nflags:\n", chosen->name, chosen->operands,
         chosen->summary, chosen->details);
  for (const flag *option = flags; option < flags + COUNT_OF(flags); option++) {
    if (!takes(chosen, option)) continue;
    printf("  %s %-*s %s\n", option->name, 20 - (int)strlen(option->name), option->value_name,
           option->help);
  }
}

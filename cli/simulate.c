#include "json.h"
#include "session.h"

static mr_status print_as_json(const mr_simulation *simulation) {
  json_t *meshes = json_array();
  for (int m = 0; m < simulation->mesh_count; m++) {
    const mr_simulated_mesh *mesh = simulation->meshes[m];
    json_array_append_new(
        meshes, json_pack("{s:o, s:I, s:o, s:o, s:o, s:o, s:I, s:I}", "name", json_text(mesh->name),
                          "devices", (json_int_t)mesh->device_count, "compute_seconds",
                          json_number(mesh->compute_seconds), "collective_seconds",
                          json_number(mesh->collective_seconds), "idle_seconds",
                          json_number(mesh->idle_seconds), "sent_bytes",
                          json_number(mesh->sent_bytes), "peak_bytes", (json_int_t)mesh->peak_bytes,
                          "host_peak_bytes", (json_int_t)mesh->host_peak_bytes));
  }
  return print_json(json_pack("{s:o, s:o, s:i, s:o}", "seconds", json_number(simulation->seconds),
                              "utilization", json_number(simulation->utilization), "unknown_loops",
                              simulation->unknown_loop_count, "meshes", meshes));
}

static void print_as_text(const mr_simulation *simulation) {
  printf("predicted: %.4g s a call, with %.1f%% of it in products\n", simulation->seconds,
         100 * simulation->utilization);
  printf("\n  %-12s  devices  compute  collectives   idle  %10s  %10s  %10s\n", "mesh", "sent",
         "peak", "host peak");
  double percent = simulation->seconds > 0 ? 100 / simulation->seconds : 0;
  for (int m = 0; m < simulation->mesh_count; m++) {
    const mr_simulated_mesh *mesh = simulation->meshes[m];
    printf("  %-12s  %7lld  %6.1f%%  %10.1f%%  %4.1f%%  %10s  %10s  %10s\n",
           *mesh->name ? mesh->name : "(all)", (long long)mesh->device_count,
           percent * mesh->compute_seconds, percent * mesh->collective_seconds,
           percent * mesh->idle_seconds, BYTES_TEXT(mesh->sent_bytes),
           BYTES_TEXT((double)mesh->peak_bytes), BYTES_TEXT((double)mesh->host_peak_bytes));
  }
  if (simulation->unknown_loop_count) {
    printf("\n%d loops have a length that depends on the data. Each counts as one step.\n",
           simulation->unknown_loop_count);
  }
}

static mr_status compile_and_simulate(session *work) {
  const command_line *line = work->line;
  TRY(read_program(work, false));
  if (work->program) {
    TRY(open_client(work, true));
    TRY(make_executable(work, NULL));
  }
  mr_cluster_model model = line->model;
  model.size = sizeof model;
  model.devices_per_host = (size_t)line->devices_per_host;
  mr_simulation *simulation = NULL;
  TRY(mr_simulation_create(work->saved ? work->saved : work->executable, &model, &simulation));
  mr_status status = line->as_json ? print_as_json(simulation) : MR_OK;
  if (!line->as_json) print_as_text(simulation);
  mr_simulation_destroy(simulation);
  return status;
}

static mr_status simulate(const command_line *line) {
  session work = {.line = line};
  return end_session(&work, compile_and_simulate(&work));
}

const command simulate_command = {
    "simulate",
    "PROGRAM [--bandwidth B] [--latency S] [--flops F] [--json]",
    1,
    1,
    "--json --flops --memory-bandwidth --fragment-time --bandwidth --latency --host-devices "
    "--host-bandwidth --host-latency --target --cpu --backend --threads " COMPILE_FLAGS,
    "Predict a call's time, and each device's memory, on a cluster",
    "Nothing is run, so the program may be for any number of devices. Rates are what a device\n"
    "sustains, for each second.\n\n"
    "examples:\n"
    "  meshrun simulate train.jaxexport --pipeline stages.json --bandwidth 12e9 --latency 5e-6\n"
    "  meshrun simulate train.mrx --flops 600e12 --memory-bandwidth 2.5e12 --bandwidth 45e9 \\\n"
    "      --host-devices 8 --host-bandwidth 350e9\n",
    simulate,
};

// One binary that holds libmeshrun_rt and a compiled program, and needs only the C library.
#include <meshrun/meshrun.h>
#include <stdio.h>

// The build compiles the first example's export, and gives its path as SAVED_EXECUTABLE.
// clang-format off
__asm__(".pushsection .rodata\n"
        "saved_start: .incbin \"" SAVED_EXECUTABLE "\"\n"
        "saved_end:\n"
        ".popsection\n");
// clang-format on
extern const char saved_start[] __attribute__((visibility("hidden")));
extern const char saved_end[] __attribute__((visibility("hidden")));

int main(void) {
  size_t size = (uintptr_t)saved_end - (uintptr_t)saved_start;
  float x[4] = {0, 1, 2, 3}, y[4] = {1, 3, 5, 7}, line[2];
  mr_client *client = NULL;
  mr_executable *fit_line = NULL;
  mr_status status = mr_client_create(NULL, &client);
  if (!status) status = mr_executable_deserialize(client, saved_start, size, NULL, &fit_line);
  if (!status) status = mr_execute_on_host(fit_line, (const void *[]){x, y}, (void *[]){line});
  if (!status) printf("y = %.3f x + %.3f\n", line[0], line[1]);
  if (status) fprintf(stderr, "%s\n", mr_status_message(status));
  int failed = status != MR_OK;
  mr_status_destroy(status);
  mr_executable_destroy(fit_line);
  mr_client_destroy(client);
  return failed;
}

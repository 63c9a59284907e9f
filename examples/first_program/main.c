// Compiles a JAX export and calls it. usage: first_program fit_line.jaxexport
#include <meshrun/meshrun.h>
#include <stdio.h>

int main(int argc, char **argv) {
  const char *path = argc > 1 ? argv[1] : "fit_line.jaxexport";
  float x[4] = {0, 1, 2, 3}, y[4] = {1, 3, 5, 7}, line[2];
  mr_client *client = NULL;
  mr_executable *fit_line = NULL;
  mr_status status = mr_client_create(NULL, &client);
  if (!status) status = mr_compile_file(client, path, NULL, &fit_line);
  if (!status) status = mr_execute_on_host(fit_line, (const void *[]){x, y}, (void *[]){line});
  if (!status) printf("y = %.3f x + %.3f\n", line[0], line[1]);
  if (status) fprintf(stderr, "%s\n", mr_status_message(status));
  int failed = status != MR_OK;
  mr_status_destroy(status);
  mr_executable_destroy(fit_line);
  mr_client_destroy(client);
  return failed;
}

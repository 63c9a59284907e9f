// Builds a module, links a second one into it, runs a pass of its own, and calls the gradient.
#include <meshrun/meshrun.h>
#include <stdio.h>
#include <string.h>

static const char library_text[] =
    "func.func public @norm(%x: tensor<3xf32>) -> tensor<f32> {\n"
    "  %0 = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0]\n"
    "      : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>\n"
    "  %1 = stablehlo.sqrt %0 : tensor<f32>\n"
    "  return %1 : tensor<f32>\n"
    "}\n";

// main(x) = norm(x - center), where norm is only declared. Errors wait in the module.
static void build(mr_ir_module *module) {
  const float center[] = {1, 1, 1};
  mr_ir_type vector = mr_ir_tensor_type(module, (mr_array_type){MR_F32, 1, (int64_t[]){3}});
  mr_ir_type scalar = mr_ir_parse_type(module, "tensor<f32>");
  mr_ir_function norm = mr_ir_add_function(module, "norm", false, &vector, 1, &scalar, 1);
  mr_ir_function entry = mr_ir_add_function(module, "main", true, &vector, 1, &scalar, 1);
  mr_ir_block body = mr_ir_function_body(entry);
  mr_ir_place end = mr_ir_at_end(body);

  mr_ir_op constant =
      mr_ir_build_constant(end, mr_ir_dense_attribute(vector, center, sizeof center));
  mr_ir_value sides[] = {mr_ir_block_argument(body, 0), mr_ir_op_result(constant, 0)};
  mr_ir_value offset =
      mr_ir_op_result(mr_ir_build_op(end, "stablehlo.subtract", sides, 2, &vector, 1), 0);
  mr_ir_value distance = mr_ir_op_result(mr_ir_build_call(end, norm, &offset, 1), 0);
  mr_ir_build_return(end, &distance, 1);
}

static mr_status count_op(mr_ir_op op, void *count) {
  *(int *)count += strncmp(mr_ir_op_name(op), "stablehlo.", strlen("stablehlo.")) == 0;
  return MR_OK;
}

static mr_status count_ops(mr_ir_module *module, void *count) {
  return mr_ir_walk(module, count_op, count);
}

static mr_status make_program(int *out_op_count, mr_program **out_program) {
  mr_ir_module *module = NULL;
  mr_ir_module *library = NULL;
  mr_status status = mr_ir_module_create(NULL, &module);
  if (!status) status = mr_ir_module_parse(library_text, strlen(library_text), NULL, &library);
  if (!status) build(module);
  if (!status) status = mr_ir_module_link(module, library, "norm", NULL);
  if (!status) status = mr_pass_register("count", "count StableHLO's ops", count_ops, out_op_count);
  if (!status) status = mr_ir_module_run_passes(module, "inline,count");
  if (!status) status = mr_ir_module_to_program(module, out_program);
  mr_ir_module_destroy(library);
  mr_ir_module_destroy(module);
  return status;
}

int main(void) {
  float x[] = {3, 4, 7}, distance = 0, slopes[3];
  int op_count = 0;
  mr_program *program = NULL;
  mr_program *gradient = NULL;
  mr_client *client = NULL;
  mr_executable *executable = NULL;
  mr_status status = make_program(&op_count, &program);
  if (!status) status = mr_program_gradient(program, NULL, 0, NULL, &gradient);
  if (!status) status = mr_client_create(NULL, &client);
  if (!status) status = mr_compile(client, gradient, NULL, &executable);
  if (!status)
    status = mr_execute_on_host(executable, (const void *[]){x}, (void *[]){&distance, slopes});
  if (!status)
    printf("%d ops give %.3f, with slopes %.3f %.3f %.3f\n", op_count, distance, slopes[0],
           slopes[1], slopes[2]);
  if (status) fprintf(stderr, "%s\n", mr_status_message(status));
  int failed = status != MR_OK;
  mr_status_destroy(status);
  mr_executable_destroy(executable);
  mr_client_destroy(client);
  mr_program_destroy(gradient);
  mr_program_destroy(program);
  return failed;
}

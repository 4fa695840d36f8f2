/* Usage: launch SAXPY.ptx */
#include <cupact.h>
#include <stdio.h>
#include <stdlib.h>

#define N 1000

static void check(cupact_status status) {
    if (status != CUPACT_OK) {
        fprintf(stderr, "%s\n", cupact_error_message());
        exit(1);
    }
}

int main(int count, char **arguments) {
    cupact_library *library;
    cupact_kernel *saxpy;
    check(cupact_library_load_file(count > 1 ? arguments[1] : "saxpy.ptx", &library));
    check(cupact_library_kernel(library, "saxpy", "float* y, const float* x, float a, int n",
                                &saxpy));

    float numbers[N];
    for (int i = 0; i < N; i++)
        numbers[i] = (float)i;
    cupact_array host = cupact_host_array(numbers, sizeof numbers);
    cupact_stream *stream;
    cupact_buffer *x, *y;
    check(cupact_stream_create(0, 0, &stream));
    check(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, sizeof numbers, &x));
    check(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, sizeof numbers, &y));
    check(cupact_copy(stream, cupact_buffer_array(x), &host));
    check(cupact_copy(stream, cupact_buffer_array(y), &host));

    cupact_config config = {.grid = {(N + 255) / 256}, .block = {256}};
    cupact_arg args[] = {cupact_arg_buffer(y), cupact_arg_buffer(x), cupact_arg_real(2),
                         cupact_arg_int(N)};
    check(cupact_launch(saxpy, &config, stream, args, 4));
    cupact_release(x); /* The launch keeps it for as long as it must. */

    check(cupact_copy(stream, &host, cupact_buffer_array(y)));
    printf("y[7] = %g\n", numbers[7]);
    cupact_release(y);
    cupact_release(stream);
    cupact_release(saxpy);
    cupact_release(library);
}

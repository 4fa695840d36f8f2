/* PyTorch's two C++ functions that cupact calls, for stand_in_torch.py. */
#include <stdint.h>

typedef struct stream {
    uint64_t device, id;
} stream;

uint64_t current_id, records;

stream current_stream(int8_t device) __asm__("_ZN3c104cuda20getCurrentCUDAStreamEa");
void record_stream(uint64_t **tensor, stream used) __asm__(
    "_ZN2at6native18record_stream_cudaERNS_6TensorEN3c106StreamE");

stream current_stream(int8_t device) {
    return (stream){(uint64_t)device, current_id};
}

void record_stream(uint64_t **tensor, stream used) {
    records += *tensor && used.id == current_id;
}

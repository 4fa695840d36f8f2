/* Kernels whose addresses lie inside structs. The model runs those with this prefix, as no-ops. */
struct operands {
    float *addresses[2];
};

struct problem {
    long size;
    float *input;
    long unused[10];
};

extern "C" __global__ void cupact_empty_operands(operands) {}
extern "C" __global__ void cupact_empty_problem(problem) {}

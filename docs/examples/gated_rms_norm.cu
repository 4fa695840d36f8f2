/* nvcc -ptx gated_rms_norm.cu
 * y = x / rms(x) * silu(gate). Each row of `width` floats has one block of 32 threads. */

__device__ float mean_of_row(float part, int width) {
    for (int distance = 16; distance > 0; distance /= 2)
        part += __shfl_xor_sync(0xffffffff, part, distance);
    return part / width;
}

__device__ float inverse_rms(const float *row, int width, float epsilon) {
    float squares = 0;
    for (int i = threadIdx.x; i < width; i += 32)
        squares += row[i] * row[i];
    return rsqrtf(mean_of_row(squares, width) + epsilon);
}

__device__ float sigmoid(float value) {
    return 1 / (1 + expf(-value));
}

extern "C" __global__ void forward(float *y, const float *x, const float *gate, int width,
                                   float epsilon) {
    size_t start = (size_t)blockIdx.x * width, end = start + width;
    float scale = inverse_rms(x + start, width, epsilon);
    for (size_t i = start + threadIdx.x; i < end; i += 32)
        y[i] = x[i] * scale * gate[i] * sigmoid(gate[i]);
}

extern "C" __global__ void backward(float *dx, float *dgate, const float *dy, const float *x,
                                    const float *gate, int width, float epsilon) {
    size_t start = (size_t)blockIdx.x * width, end = start + width;
    float scale = inverse_rms(x + start, width, epsilon), products = 0;
    for (size_t i = start + threadIdx.x; i < end; i += 32)
        products += dy[i] * gate[i] * sigmoid(gate[i]) * x[i] * scale;
    float mean_product = mean_of_row(products, width);
    for (size_t i = start + threadIdx.x; i < end; i += 32) {
        float normal = x[i] * scale, open = sigmoid(gate[i]);
        dx[i] = scale * (dy[i] * gate[i] * open - normal * mean_product);
        dgate[i] = dy[i] * normal * open * (1 + gate[i] * (1 - open));
    }
}

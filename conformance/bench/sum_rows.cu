/* The kernel of the real work. It adds up x's rows of n floats; of one row it makes a copy. */
extern "C" __global__ void sum_rows(float4 *y, const float4 *x, int rows, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n / 4)
        return;
    float4 sum = {};
    for (int row = 0; row < rows; row++) {
        float4 next = x[(size_t)row * (n / 4) + i];
        sum = {sum.x + next.x, sum.y + next.y, sum.z + next.z, sum.w + next.w};
    }
    y[i] = sum;
}

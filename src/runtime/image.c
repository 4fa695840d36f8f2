/* Code as it comes from the user: PTX, a cubin or a fatbin. */
#include "image.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

#define MAX_IMAGE_BYTES ((size_t)1 << 31)

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t body_bytes;
} fatbin_header;

static bool starts_with(const char *image, size_t bytes, const char *prefix) {
    return bytes >= strlen(prefix) && memcmp(image, prefix, strlen(prefix)) == 0;
}

static bool fits(uint64_t start, uint64_t length, size_t bytes) {
    return start <= bytes && length <= bytes - start;
}

static bool cubin_is_whole(const char *image, size_t bytes) {
    Elf64_Ehdr header;
    if (bytes < sizeof header)
        return false;
    memcpy(&header, image, sizeof header);
    return fits(header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize, bytes) &&
           fits(header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize, bytes);
}

static bool fatbin_is_whole(const char *image, size_t bytes) {
    fatbin_header header;
    if (bytes < sizeof header)
        return false;
    memcpy(&header, image, sizeof header);
    return fits(header.header_bytes, header.body_bytes, bytes);
}

static cupact_status check_image(const char *image, size_t bytes) {
    if (bytes == 0 || bytes >= MAX_IMAGE_BYTES)
        return FAIL(CUPACT_ERROR_INVALID,
                    bytes ? "the image is 2 GiB or more" : "the image is empty");
    if (starts_with(image, bytes, ELFMAG))
        return cubin_is_whole(image, bytes) ? CUPACT_OK
                                            : FAIL(CUPACT_ERROR_INVALID, "the cubin is cut short");
    if (starts_with(image, bytes, "\x50\xED\x55\xBA"))
        return fatbin_is_whole(image, bytes)
                   ? CUPACT_OK
                   : FAIL(CUPACT_ERROR_INVALID, "the fatbin is cut short");
    if (memmem(image, strnlen(image, bytes), ".version", strlen(".version")))
        return CUPACT_OK;
    return FAIL(CUPACT_ERROR_INVALID,
                "the image is not PTX (in ASCII or UTF-8), a cubin or a fatbin; compile CUDA "
                "source first, as with nvcc -ptx");
}

cupact_status image_copy(const void *image, size_t bytes, char **copy) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    size_t skipped = starts_with(image, bytes, byte_order_mark) ? strlen(byte_order_mark) : 0;
    const char *start = (const char *)image + skipped;
    bytes -= skipped;
    TRY(check_image(start, bytes));
    if (!(*copy = malloc(bytes + 1)))
        return OUT_OF_HOST_MEMORY();
    memcpy(*copy, start, bytes);
    (*copy)[bytes] = '\0';
    return CUPACT_OK;
}

static void close_file(FILE **file) {
    if (*file)
        IGNORE_ERROR(fclose(*file));
}

cupact_status image_read_file(const char *path, char **contents, size_t *bytes) {
    ON_EXIT(close_file) FILE *file = fopen(path, "rbe");
    if (!file)
        return FAIL(errno == ENOENT ? CUPACT_ERROR_NOT_FOUND : CUPACT_ERROR_INVALID, "%m");
    for (size_t capacity = 1 << 16; !feof(file) && capacity <= MAX_IMAGE_BYTES; capacity *= 2) {
        char *grown = realloc(*contents, capacity);
        if (!grown)
            return OUT_OF_HOST_MEMORY();
        *contents = grown;
        *bytes += fread(grown + *bytes, 1, capacity - *bytes, file);
        if (ferror(file))
            return FAIL(CUPACT_ERROR_INVALID, "%m");
    }
    return CUPACT_OK;
}

#include "redirect.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct redirection {
    const char *symbol;
    void *replacement;
} redirection;

static uintptr_t dynamic_value(const Elf64_Dyn *entry, Elf64_Sxword tag) {
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static void redirect_table(uintptr_t base, const Elf64_Dyn *dynamic, const redirection *wanted) {
    /* The loader has made these absolute, except in the kernel's own library, which calls nothing.
     */
    const Elf64_Rela *slots = (const Elf64_Rela *)dynamic_value(dynamic, DT_JMPREL);
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(dynamic, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(dynamic, DT_STRTAB);
    if ((uintptr_t)slots < base || !slots || !symbols || !names)
        return;
    uintptr_t page = getpagesize();
    for (size_t i = 0; i < dynamic_value(dynamic, DT_PLTRELSZ) / sizeof *slots; i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(slots[i].r_info)].st_name, wanted->symbol) != 0)
            continue;
        uintptr_t slot = base + slots[i].r_offset;
        if (mprotect((void *)(slot & -page), page, PROT_READ | PROT_WRITE) == 0)
            atomic_store((_Atomic(void *) *)slot, wanted->replacement);
    }
}

static int redirect_object(struct dl_phdr_info *object, size_t, void *wanted) {
    for (size_t i = 0; *object->dlpi_name && i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            redirect_table(object->dlpi_addr,
                           (const Elf64_Dyn *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr),
                           wanted);
    return 0;
}

void redirect_calls(const char *symbol, void *replacement) {
    dl_iterate_phdr(redirect_object, &(redirection){symbol, replacement});
}

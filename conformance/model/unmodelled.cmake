# Writes OUTPUT, which lists the driver's calls as the headers in the folder INCLUDE declare them.
# EXPORT(symbol) is each symbol of a real driver. CALL(name, version) is each name that
# cuGetProcAddress knows, with the version that brought it.

file(GLOB headers "${INCLUDE}/cuda.h" "${INCLUDE}/cuda[A-Z]*.h")
set(text "")
foreach(header IN LISTS headers)
  file(READ "${header}" more)
  string(APPEND text "${more}")
endforeach()

# Gives `replacement` for each match of `pattern` in the headers.
function(collect result pattern replacement)
  string(REGEX MATCHALL "${pattern}" matches "${text}")
  list(TRANSFORM matches REPLACE "${pattern}" "${replacement}")
  set(${result} ${${result}} ${matches} PARENT_SCOPE)
endfunction()

set(name "(cu[A-Z][A-Za-z0-9_]*)")
collect(symbols "CUDAAPI[ \n]+${name}" "\\1")
collect(symbols "#define +cu[A-Za-z0-9_]+ +${name}" "\\1")
collect(symbols "__CUDA_API_PT(DS|SZ)\\(${name}\\)" "\\2")
collect(symbols "__CUDA_API_PTDS\\(${name}\\)" "\\1_ptds")
collect(symbols "__CUDA_API_PTSZ\\(${name}\\)" "\\1_ptsz")
list(REMOVE_DUPLICATES symbols)
list(TRANSFORM symbols REPLACE "(.+)" "EXPORT(\\1)")

collect(calls "PFN_(cu[A-Za-z0-9]+)_v([0-9]+)\\)" "CALL(\\1, \\2)")
list(REMOVE_DUPLICATES calls)

string(JOIN "\n" lines ${symbols} ${calls})
file(WRITE "${OUTPUT}" "${lines}\n")

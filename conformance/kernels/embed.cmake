# Lowers the version of the PTX in INPUT to what driver 12.4 reads, and writes it to NAME.ptx and,
# as the C string NAME, to NAME.c.
file(READ "${INPUT}" text)
string(REGEX REPLACE "\n\\.version [0-9.]+" "\n.version 8.4" text "${text}")
file(WRITE "${NAME}.ptx" "${text}")

string(REPLACE "\\" "\\\\" text "${text}")
string(REPLACE "\"" "\\\"" text "${text}")
string(REPLACE "\n" "\\n\"\n\"" text "${text}")
file(WRITE "${NAME}.c" "const char ${NAME}[] =\n\"${text}\";\n")

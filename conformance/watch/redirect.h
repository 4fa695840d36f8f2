/* Redirects a function that the program's executable defines, which no library can stand before. */
#pragma once

/* Every library that is loaded now will call `replacement` in place of `symbol`. */
void redirect_calls(const char *symbol, void *replacement);

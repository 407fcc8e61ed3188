// Programs for the stand-in Metal, by name, for C and Python to call.
#pragma once

// Plays "NAME" or "NAME=COUNT" inside an autorelease pool. Aborts at an unknown name.
void play(const char *word);

// Plays the scenarios that its arguments name, and knows nothing of gputally.
#include "scenarios/play.h"

int main(int count, char **words) {
    for (int i = 1; i < count; i++)
        play(words[i]);
    return 0;
}

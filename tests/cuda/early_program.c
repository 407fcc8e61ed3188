// Launches twice after its library has launched once. With an argument it reloads the driver too.
#include "early_library.h"

int main(int count, char **words) {
    (void)words;
    for (int i = 0; i < 2; i++) {
        if (count > 1)
            early_reload();
        early_launch();
    }
    return 0;
}

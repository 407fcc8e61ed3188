// Linked statically, so no probe can be loaded into it.
int main(void) {
    return 0;
}

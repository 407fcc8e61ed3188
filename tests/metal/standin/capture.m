// Xcode captures. One holds the command buffers that were both made and committed during it.
#include "inside.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { DESTINATION_DOCUMENT = 2 };

static unsigned running_number;
static FILE *document;
static char draft_path[PATH_MAX], whole_path[PATH_MAX];

unsigned capture_number(void) {
    return LOAD(running_number);
}

void capture_commands(Commands *commands) {
    if (!commands->_captureNumber || commands->_captureNumber != capture_number())
        return;
    const char *label = commands->_label ? [commands->_label bytes] : "";
    for (NSUInteger i = 0; i < commands->_count; i++) {
        const struct command *command = &commands->_items[i];
        if (command->kind == DISPATCH)
            fprintf(document, "%s: %s\n", label, ((Pipeline *)command->subject)->_function);
        else if (command->kind == SAMPLE)
            fprintf(document, "%s: counter sample\n", label);
    }
}

static const char *open_document(const char *folder) {
    if (running_number)
        return "a capture is running already";
    if (has_trait("disk_full"))
        return "the disk is full";
    struct stat existing;
    require(lstat(folder, &existing) != 0, "a capture's path does not exist");
    if (mkdir(folder, 0777) != 0)
        return "the folder cannot be made";
    snprintf(draft_path, sizeof draft_path, "%s/unfinished", folder);
    snprintf(whole_path, sizeof whole_path, "%s/dispatches", folder);
    document = fopen(draft_path, "w");
    return document ? NULL : "the file cannot be made";
}

@implementation MTLCaptureDescriptor
@synthesize captureObject = _captureObject;
@synthesize destination = _destination;
@synthesize outputURL = _outputURL;
- (void)dealloc {
    [_captureObject release];
    [_outputURL release];
    [super dealloc];
}
@end

@implementation MTLCaptureManager
+ (MTLCaptureManager *)sharedCaptureManager {
    static MTLCaptureManager *shared;
    if (!shared)
        shared = [self new];
    return shared;
}
- (BOOL)supportsDestination:(long)destination {
    return destination == DESTINATION_DOCUMENT && getenv("MTL_CAPTURE_ENABLED");
}
- (BOOL)startCaptureWithDescriptor:(MTLCaptureDescriptor *)descriptor error:(NSError **)error {
    static unsigned started_count;
    require([self supportsDestination:[descriptor destination]], "captures must be enabled");
    require(object_getClass([descriptor captureObject]) == objc_getClass("CaptureDevice"),
            "what is captured is the capture layer's device");
    const char *problem = open_document([[descriptor outputURL] bytes]);
    if (problem)
        refuse(error, problem);
    else
        STORE(running_number, ++started_count);
    return !problem;
}
- (void)stopCapture {
    require(running_number, "only a running capture is stopped");
    STORE(running_number, 0);
    require(fclose(document) == 0 && rename(draft_path, whole_path) == 0, "the capture is lost");
}
@end

// The other ways to make a library, and what specialises a function.
#include "inside.h"

#include <stdlib.h>

@implementation DeviceBase (Libraries)
- (void)newLibraryWithSource:(NSString *)source options:(id)options completionHandler:(id)block {
    deliver_later([self newLibraryWithSource:source options:options error:NULL], block);
}
- (Library *)newLibraryWithData:(id)data error:(NSError **)error {
    return [self newLibraryWithSource:data options:nil error:error];
}
- (Library *)newLibraryWithURL:(id)place error:(NSError **)error {
    return [self newLibraryWithSource:place options:nil error:error];
}
- (Library *)newLibraryWithFile:(id)path error:(NSError **)error {
    return [self newLibraryWithSource:path options:nil error:error];
}
- (Library *)newDefaultLibraryWithBundle:(id)bundle error:(NSError **)error {
    return [self newLibraryWithSource:bundle options:nil error:error];
}
- (Library *)newDefaultLibrary {
    return [self newLibraryWithSource:string("kernel void built_in() {}") options:nil error:NULL];
}
@end

@interface RetypedConstants : MTLFunctionConstantValues
@end

@implementation RetypedConstants
@end

@implementation MTLFunctionConstantValues
+ (id)new {
    Class retyped = objc_getClass("RetypedConstants");
    if (self == retyped || !has_trait("constless"))
        return [super new];
    SEL selector = @selector(setConstantValue:type:atIndex:);
    class_addMethod(retyped, selector, class_getMethodImplementation(self, selector),
                    "v32@0:8^v16I24I28");
    return [(id)retyped new];
}
- (void)setConstantValue:(const void *)value type:(NSUInteger)type atIndex:(NSUInteger)index {
    require(value, "a constant has a value");
    add_constant_value(self, value, type, index);
}
- (void)setConstantValues:(const void *)values type:(NSUInteger)type withRange:(NSRange)range {
    require(values, "a constant has a value");
}
- (void)setConstantValue:(const void *)value type:(NSUInteger)type withName:(NSString *)name {
    require(value, "a constant has a value");
}
- (void)reset {
    _count = 0;
}
- (void)dealloc {
    free(_items);
    [super dealloc];
}
- (id)copyWithZone:(void *)zone {
    return [MTLFunctionConstantValues new];
}
@end

@implementation MTLFunctionDescriptor
@synthesize library = _library;
@synthesize functionDescriptor = _functionDescriptor;
- (id)constantValues {
    return _constantValues;
}
- (void)setConstantValues:(MTLFunctionConstantValues *)constants {
    [_constantValues release];
    _constantValues = [constants copyWithZone:NULL];
}
- (void)dealloc {
    [_constantValues release];
    [_library release];
    [_functionDescriptor release];
    [super dealloc];
}
@end

@implementation MTLCompileOptions
@synthesize preprocessorMacros = _preprocessorMacros;
@synthesize source = _source;
@synthesize options = _options;
- (void)dealloc {
    [_preprocessorMacros release];
    [_source release];
    [_options release];
    [super dealloc];
}
@end

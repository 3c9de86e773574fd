#pragma once

#define KILN_API __attribute__((visibility("default")))

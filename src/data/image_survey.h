// What image_records finds out about a data set before it reads it.
#pragma once

#include "data/records.h"
#include "image/source.h"

namespace potluck {

Result<Encoding> survey_images(const RecordFiles& files, const Encoding* base);

inline Square square_of(const ImageSpec& image) { return {image.side, image.channels, image.crop}; }

inline bool wants_labels(const RecordFiles& files) { return files.labelled && files.model.task != Task::swav; }

// For the part of a job's progress between two shares.
Watch watch_between(const RecordFiles& files, double from, double to);

}  // namespace potluck

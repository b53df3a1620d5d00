// One self-contained HTML page. Its markup, style and script are in page/.
#pragma once

#include "apps/render/chart.h"
#include "sim/inspect/why.h"
#include "sim/products/infer.h"

namespace tcsim::render {

/// A page of layout charts, with `text` above them.
std::string page_of(const std::string& title, const std::vector<ref::Chart>& charts,
                    const std::string& text = "");
std::string page_of(const std::string& title, const ChartPair& pair);
std::string page_of(const std::string& title, const RunResult& result,
                    const std::vector<sim::Explanation>& explanations,
                    const sim::Inference& inference = {});

}  // namespace tcsim::render

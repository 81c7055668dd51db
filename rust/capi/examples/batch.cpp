// Projects a file of raw float64 rows on two threads: batch MODEL ROWS > SCORES
#include <fstream>
#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

#include "eigenpipe.h"

namespace {

void check(EigenpipeStatus status) {
    if (status != EIGENPIPE_STATUS_OK) throw std::runtime_error(eigenpipe_last_error());
}

template <typename T>
std::vector<T> read_all(const char *path) {
    std::ifstream file;
    file.exceptions(std::ios::failbit);
    file.open(path, std::ios::binary | std::ios::ate);
    std::vector<T> values(static_cast<size_t>(file.tellg()) / sizeof(T));
    file.seekg(0).read(reinterpret_cast<char *>(values.data()), values.size() * sizeof(T));
    return values;
}

using Model = std::unique_ptr<EigenpipeModel, decltype(&eigenpipe_free)>;

Model from_bytes(const std::vector<uint8_t> &bytes) {
    EigenpipeModel *model;
    check(eigenpipe_from_bytes(bytes.data(), bytes.size(), &model));
    return Model(model, eigenpipe_free);
}

}  // namespace

int main(int argc, char **argv) try {
    if (argc != 3) throw std::runtime_error("usage: batch MODEL ROWS > SCORES");
    const Model model = from_bytes(read_all<uint8_t>(argv[1]));
    const auto rows = read_all<double>(argv[2]);
    const size_t inputs = eigenpipe_n_inputs(model.get());
    const size_t outputs = eigenpipe_n_outputs(model.get());
    const size_t n_rows = rows.size() / inputs;
    std::vector<double> scores(n_rows * outputs);

    const auto project = [&](size_t first, size_t end) {
        check(eigenpipe_transform_f64(model.get(), rows.data() + first * inputs, end - first,
                                      inputs, scores.data() + first * outputs));
    };
    auto first_half = std::async(std::launch::async, project, 0, n_rows / 2);
    project(n_rows / 2, n_rows);
    first_half.get();

    std::cout.write(reinterpret_cast<const char *>(scores.data()), scores.size() * sizeof(double));
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}

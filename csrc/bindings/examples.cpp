// The JSON that a task's digest hashes. A command that reads makes it for every task.
#include <string_view>

#include "bindings/bindings.h"

namespace morphstore::bindings {
namespace {

// An Arrow array of strings.
class Texts {
 public:
  Texts(const Array<int32_t>& offsets, const Array<uint8_t>& bytes, py::ssize_t count)
      : offsets_(offsets.data()), bytes_(reinterpret_cast<const char*>(bytes.data())) {
    require(offsets.size() == count + 1 && offsets_[0] >= 0 && offsets_[count] <= bytes.size() &&
                std::is_sorted(offsets_, offsets_ + count + 1),
            "ascending offsets into the text, one more than there are examples");
  }

  std::string_view operator[](py::ssize_t n) const {
    return {bytes_ + offsets_[n], static_cast<size_t>(offsets_[n + 1] - offsets_[n])};
  }

 private:
  const int32_t* offsets_;
  const char* bytes_;
};

char* put(std::string_view text, char* out) { return std::copy(text.begin(), text.end(), out); }

char* put_unit(uint32_t unit, char* out) {
  out = put("\\u", out);
  for (int shift = 12; shift >= 0; shift -= 4) *out++ = "0123456789abcdef"[unit >> shift & 15];
  return out;
}

// UTF-8 as Python's json module escapes it, with a string for each word. At most 6 bytes for each.
char* put_words(std::string_view text, char* out) {
  constexpr std::string_view kNamed = "\"\\\b\f\n\r\t", kNames = "\"\\bfnrt";
  for (size_t at = 0; at < text.size();) {
    const char first = text[at++];
    uint32_t code = static_cast<uint8_t>(first);
    if (code > ' ' && code <= '~' && code != '"' && code != '\\') {
      *out++ = first;
    } else if (code == ' ') {
      out = put("\",\"", out);
    } else if (code >= 0x80) {
      const size_t more = code >= 0xF0 ? 3 : (code >= 0xE0 ? 2 : 1);
      require(at + more <= text.size(), "text in UTF-8");
      code &= 0x3FU >> more;
      for (const size_t end = at + more; at < end; ++at) code = code << 6 | (text[at] & 0x3F);
      if (code > 0xFFFF) out = put_unit(0xD7C0 + (code >> 10), out);
      out = put_unit(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code, out);
    } else if (const size_t name = kNamed.find(first); name != std::string_view::npos) {
      *out++ = '\\';
      *out++ = kNames[name];
    } else {
      out = put_unit(code, out);
    }
  }
  return out;
}

py::array canonical_examples(const Array<int32_t>& sentence_offsets,
                             const Array<uint8_t>& sentence_bytes, const Array<int32_t>& anchors,
                             const Array<int32_t>& label_offsets,
                             const Array<uint8_t>& label_bytes) {
  const py::ssize_t count = anchors.size();
  const Texts sentences(sentence_offsets, sentence_bytes, count);
  const Texts labels(label_offsets, label_bytes, count);
  Array<uint8_t> json(6 * (sentence_bytes.size() + label_bytes.size()) + 24 * count + 2);
  char* const start = reinterpret_cast<char*>(json.mutable_data());
  char* out = put("[", start);
  {
    const py::gil_scoped_release unlocked;
    for (py::ssize_t n = 0; n < count; ++n) {
      out = put_words(sentences[n], put(n > 0 ? ",[[\"" : "[[\"", out));
      out = put(std::to_string(anchors.data()[n]), put("\"],", out));
      out = put("\"]", put_words(labels[n], put(",\"", out)));
    }
  }
  return json[py::slice(0, put("]", out) - start, 1)];
}

}  // namespace

void bind_examples(py::module_& module) { module.def("canonical_examples", &canonical_examples); }

}  // namespace morphstore::bindings

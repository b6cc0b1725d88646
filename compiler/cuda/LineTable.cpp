// Reads a cubin's .debug_line, which is DWARF 2 plus one opcode of NVIDIA's for inlining. LLVM's reader drops that one.
#include "cuda/Cubin.h"

#include "cuda/FileTimes.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Path.h"

#include <cstring>

namespace tw::cuda {
namespace {

namespace dwarf = llvm::dwarf;
namespace elf = llvm::ELF;

/// Its first operand is the row of the call, counted from 1 within the sequence, or 0 outside inlined code.
constexpr uint8_t inlinedAtOpcode = 0x90;

/// The low bits of WARPGROUP.DEPBAR on sm_90a, as `nvdisasm -hex` shows them.
constexpr uint16_t wgmmaWaitOpcode = 0x9C5;
/// Those of LDL and STL, from sm_80 to sm_120.
constexpr uint16_t localLoadOpcode = 0x983;
constexpr uint16_t localStoreOpcode = 0x387;
constexpr uint16_t opcodeMask = 0xFFF;

/// What lies past the end of the file reads as zero, so damage gives empty sections.
class ElfFile {
public:
  explicit ElfFile(llvm::StringRef bytes) : bytes(bytes), header(entry<elf::Elf64_Ehdr>(bytes, 0)) {}

  bool isValid() const { return header.checkMagic() && header.getFileClass() == elf::ELFCLASS64; }

  template <typename T>
  static T entry(llvm::StringRef table, uint64_t index) {
    T value{};
    if (index < table.size() / sizeof(T))
      std::memcpy(&value, table.data() + index * sizeof(T), sizeof(T));
    return value;
  }

  elf::Elf64_Shdr section(uint64_t index) const { return entry<elf::Elf64_Shdr>(bytes.substr(header.e_shoff), index); }

  elf::Elf64_Shdr section(llvm::StringRef name) const {
    for (unsigned index = 0; index < header.e_shnum; ++index)
      if (stringAt(header.e_shstrndx, section(index).sh_name) == name)
        return section(index);
    return {};
  }

  llvm::StringRef contents(const elf::Elf64_Shdr &part) const { return bytes.substr(part.sh_offset, part.sh_size); }

  llvm::StringRef stringAt(uint64_t table, uint64_t offset) const {
    return contents(section(table)).substr(offset).split('\0').first;
  }

private:
  llvm::StringRef bytes;
  elf::Elf64_Ehdr header;
};

struct CodeAddress {
  llvm::StringRef function;
  uint64_t offsetBytes = 0;
};

/// What each address field of .debug_line points at, by the field's offset. Older targets leave out the addend.
std::map<uint64_t, CodeAddress> readRelocations(const ElfFile &file) {
  std::map<uint64_t, CodeAddress> relocations;
  for (bool hasAddend : {false, true}) {
    elf::Elf64_Shdr section = file.section(hasAddend ? ".rela.debug_line" : ".rel.debug_line");
    elf::Elf64_Shdr symbols = file.section(section.sh_link);
    size_t entryBytes = hasAddend ? sizeof(elf::Elf64_Rela) : sizeof(elf::Elf64_Rel);
    for (llvm::StringRef rest = file.contents(section); rest.size() >= entryBytes; rest = rest.substr(entryBytes)) {
      elf::Elf64_Rela relocation{};
      std::memcpy(&relocation, rest.data(), entryBytes);
      auto symbol = ElfFile::entry<elf::Elf64_Sym>(file.contents(symbols), relocation.getSymbol());
      relocations[relocation.r_offset] = {file.stringAt(symbols.sh_link, symbol.st_name),
                                          static_cast<uint64_t>(relocation.r_addend)};
    }
  }
  return relocations;
}

/// The state machine of DWARF 2, section 6.2.
class LineProgram {
public:
  explicit LineProgram(const ElfFile &file, llvm::StringRef section = ".debug_line")
      : data(file.contents(file.section(section)), /*IsLittleEndian=*/true, /*AddressSize=*/8),
        relocations(readRelocations(file)) {}

  llvm::Expected<LineTable::Rows> run() {
    while (cursor && !data.eof(cursor)) {
      uint64_t length = data.getU32(cursor);
      uint64_t end = cursor.tell() + length;
      if (!readHeader())
        return llvm::joinErrors(cursor.takeError(), llvm::createStringError("its format is not DWARF 2"));
      while (cursor && cursor.tell() < end)
        step(data.getU8(cursor));
    }
    if (llvm::Error error = cursor.takeError())
      return error;
    return std::move(rows);
  }

  /// The bytes of each file's time. It is for after `run`.
  llvm::ArrayRef<llvm::StringRef> fileTimes() const { return times; }

private:
  struct Sequence {
    CodeAddress address;
    uint64_t file = 1;
    uint64_t line = 1;
    uint64_t callRow = 0;
    std::vector<std::optional<size_t>> sites; ///< Of each row so far.
  };

  bool readHeader() {
    uint16_t version = data.getU16(cursor);
    uint64_t headerBytes = data.getU32(cursor);
    uint64_t programStart = cursor.tell() + headerBytes;
    instructionBytes = data.getU8(cursor);
    data.getU8(cursor); // default_is_stmt
    lineBase = static_cast<int8_t>(data.getU8(cursor));
    lineRange = data.getU8(cursor);
    opcodeBase = data.getU8(cursor);
    if (version != 2 || lineRange == 0 || opcodeBase == 0)
      return false;
    operandCounts = data.getBytes(cursor, opcodeBase - 1);
    while (!data.getCStrRef(cursor).empty()) { // The folders.
    }
    siteFileIndex = std::nullopt;
    for (uint64_t index = 1;; ++index) {
      llvm::StringRef name = data.getCStrRef(cursor);
      if (name.empty())
        break;
      if (llvm::sys::path::filename(name) == llvm::sys::path::filename(siteFile))
        siteFileIndex = index;
      skipOperands(1); // Its folder.
      uint64_t timeStart = cursor.tell();
      skipOperands(1);
      times.push_back(data.getData().slice(timeStart, cursor.tell()));
      skipOperands(1); // Its size.
    }
    cursor.seek(programStart);
    return true;
  }

  void skipOperands(int count) {
    for (int operand = 0; operand < count; ++operand)
      data.getULEB128(cursor);
  }

  void advance(uint64_t instructions) { sequence.address.offsetBytes += instructions * instructionBytes; }

  void step(uint8_t opcode) {
    if (opcode >= opcodeBase) {
      advance((opcode - opcodeBase) / lineRange);
      sequence.line += lineBase + (opcode - opcodeBase) % lineRange;
      addRow();
      return;
    }
    switch (opcode) {
    case dwarf::DW_LNS_extended_op:
      stepExtended();
      break;
    case dwarf::DW_LNS_copy:
      addRow();
      break;
    case dwarf::DW_LNS_advance_pc:
      advance(data.getULEB128(cursor));
      break;
    case dwarf::DW_LNS_advance_line:
      sequence.line += data.getSLEB128(cursor);
      break;
    case dwarf::DW_LNS_set_file:
      sequence.file = data.getULEB128(cursor);
      break;
    case dwarf::DW_LNS_const_add_pc:
      advance((UINT8_MAX - opcodeBase) / lineRange);
      break;
    case dwarf::DW_LNS_fixed_advance_pc:
      sequence.address.offsetBytes += data.getU16(cursor);
      break;
    default:
      skipOperands(operandCounts[opcode - 1]);
    }
  }

  void stepExtended() {
    uint64_t length = data.getULEB128(cursor);
    uint64_t end = cursor.tell() + std::min<uint64_t>(length, data.size());
    uint8_t opcode = data.getU8(cursor);
    if (opcode == dwarf::DW_LNE_end_sequence) {
      rows[sequence.address.function.str()].try_emplace(sequence.address.offsetBytes, std::nullopt);
      sequence = {};
    } else if (opcode == dwarf::DW_LNE_set_address) {
      sequence.address = relocations[cursor.tell()];
      sequence.address.offsetBytes += data.getU64(cursor);
    } else if (opcode == inlinedAtOpcode) {
      sequence.callRow = data.getULEB128(cursor);
    }
    cursor.seek(end);
  }

  void addRow() {
    std::optional<size_t> site;
    if (sequence.callRow > 0 && sequence.callRow <= sequence.sites.size())
      site = sequence.sites[sequence.callRow - 1];
    else if (sequence.file == siteFileIndex && sequence.line > 0)
      site = sequence.line - 1;
    sequence.sites.push_back(site);
    rows[sequence.address.function.str()][sequence.address.offsetBytes] = site;
  }

  llvm::DataExtractor data;
  llvm::DataExtractor::Cursor cursor{0};
  std::map<uint64_t, CodeAddress> relocations;

  uint8_t instructionBytes = 1;
  int8_t lineBase = 0;
  uint8_t lineRange = 1;
  uint8_t opcodeBase = 1;
  llvm::StringRef operandCounts;
  std::optional<uint64_t> siteFileIndex;
  std::vector<llvm::StringRef> times;

  Sequence sequence;
  LineTable::Rows rows;
};

} // namespace

void eraseFileTimes(std::string &cubin) {
  // From sm_100 on there is a second table.
  for (const char *section : {".debug_line", ".nv.merc.debug_line"}) {
    LineProgram program(ElfFile(cubin), section);
    if (llvm::errorToBool(program.run().takeError()))
      continue;
    // Each byte of a number keeps the bit that says whether another follows.
    for (llvm::StringRef time : program.fileTimes())
      for (const char &byte : time)
        cubin[&byte - cubin.data()] &= '\x80';
  }
}

llvm::Expected<LineTable> LineTable::read(llvm::StringRef cubin) {
  ElfFile file(cubin);
  if (!file.isValid())
    return llvm::createStringError("the cubin is not a 64-bit ELF file");
  llvm::Expected<Rows> rows = LineProgram(file).run();
  if (!rows)
    return llvm::createStringError("cannot read the cubin's line table: " + llvm::toString(rows.takeError()));
  LineTable table;
  table.rows = std::move(*rows);
  for (const auto &[kernel, sites] : table.rows)
    table.code[kernel] = file.contents(file.section(".text." + kernel)).str();
  return table;
}

std::optional<size_t> LineTable::siteAt(llvm::StringRef kernel, uint64_t offsetBytes) const {
  auto function = rows.find(kernel);
  if (function == rows.end())
    return std::nullopt;
  auto next = function->second.upper_bound(offsetBytes);
  return next == function->second.begin() ? std::nullopt : std::prev(next)->second;
}

bool LineTable::waitsForWgmma(llvm::StringRef kernel, uint64_t offsetBytes) const {
  auto function = code.find(kernel);
  if (function == code.end())
    return false;
  return (ElfFile::entry<uint16_t>(llvm::StringRef(function->second).substr(offsetBytes), 0) & opcodeMask) ==
         wgmmaWaitOpcode;
}

std::map<size_t, int> LineTable::localAccessesOf(llvm::StringRef kernel) const {
  constexpr size_t sassBytes = 16;
  std::map<size_t, int> counts;
  auto function = code.find(kernel);
  llvm::StringRef text = function == code.end() ? "" : llvm::StringRef(function->second);
  for (size_t offset = 0; offset < text.size(); offset += sassBytes) {
    uint16_t opcode = ElfFile::entry<uint16_t>(text.substr(offset), 0) & opcodeMask;
    if (opcode == localLoadOpcode || opcode == localStoreOpcode)
      if (std::optional<size_t> site = siteAt(kernel, offset))
        ++counts[*site];
  }
  return counts;
}

} // namespace tw::cuda

"""Finding one worker's share of the records in one or more files."""

import itertools
from collections.abc import Iterator

import numpy as np

from ..base import MXNetError
from ..formats.lists import read_index, read_list
from ..formats.records import IRHeader, RecordFile, unpack
from ..recordio import finish_writing
from .image_options import RecordOptions
from .options import input_files

_BLOCK_RECORDS = 1024


class RecordSource:
    """Labelled records, addressed by their byte offset in the files laid end to end.

    As in MXNet, parts have equal numbers of records if there is an index, and otherwise of bytes.
    """

    def __init__(self, options: RecordOptions) -> None:
        self._options = options
        finish_writing(options.path_imgrec)
        self._files = [RecordFile(path) for path in input_files(options.path_imgrec)]
        self._starts = np.cumsum([0, *(file.size for file in self._files)])
        self._listed = read_list(options.path_imglist) if options.path_imglist else None
        self._known = self._from_index() if options.path_imgidx else None
        if not len(next(self.blocks(), ())):
            part = f" in part {options.part_index} of {options.num_parts}" * (options.num_parts > 1)
            raise MXNetError(f"{options.path_imgrec} has no records{part}.")

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield this part's addresses in the files' order, without reading far ahead."""
        if self._known is not None:
            yield self._known
            return
        step = -(-int(self._starts[-1]) // self._options.num_parts)
        step += -step % 4
        addresses = self.between(step * self._options.part_index, step * (self._options.part_index + 1))
        while block := list(itertools.islice(addresses, _BLOCK_RECORDS)):
            yield np.array(block, np.int64)

    def addresses(self) -> np.ndarray:
        """Return all of this part's addresses."""
        if self._known is None:
            self._known = np.concatenate(list(self.blocks()))
        return self._known

    def between(self, begin: int = 0, end: int = 2**63) -> Iterator[int]:
        """Yield the address of each record in a range, whichever part it belongs to."""
        for file, start in zip(self._files, self._starts.tolist()):
            yield from (start + offset for offset in file.offsets(max(begin - start, 0), end - start))

    def read(self, address: int) -> tuple[IRHeader, bytes, str]:
        """Return a record's header with its labels as an array, its image, and the words that name it in errors."""
        position = min(int(np.searchsorted(self._starts, address, "right")), len(self._files)) - 1
        file, offset = self._files[position], int(address - self._starts[position])
        source = f"The record at byte {offset} of {file.name}"
        header, encoded = unpack(file.read(offset)[0], source)
        if self._listed is None:
            return header._replace(label=np.atleast_1d(header.label)), encoded, source
        if header.id not in self._listed:
            raise MXNetError(f"{source} has the id {header.id}, which {self._options.path_imglist} does not list.")
        return header._replace(label=self._listed[header.id][0]), encoded, source

    def _from_index(self) -> np.ndarray:
        options = self._options
        if len(self._files) > 1:
            raise MXNetError(f"path_imgidx indexes one file, but path_imgrec names {len(self._files)}.")
        offsets = np.sort(np.fromiter((offset for _, offset in read_index(options.path_imgidx, str)), np.int64))
        if not len(offsets):
            raise MXNetError(f"{options.path_imgidx} is empty: it must list the records of {options.path_imgrec}.")
        step = -(-len(offsets) // options.num_parts)
        return offsets[step * options.part_index :][:step]

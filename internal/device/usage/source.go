package usage

import (
	"slices"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	// wholeDownloads is how many times its size a bundle may cost at one location.
	wholeDownloads = 2
	// maxFiles bounds how often a change on the server earns another download.
	maxFiles = 8
)

// SourceID stands for a bundle at a location. It is a digest, since a location may hold a password.
type SourceID digest.SHA256

// Source is what the last location has cost without giving the bundle.
type Source struct {
	ID           SourceID      `json:"id"`
	Bundle       digest.SHA256 `json:"bundle"`
	FetchedBytes int64         `json:"fetched_bytes"`
	AllowedBytes int64         `json:"allowed_bytes"`
	// Retry is the last of an operator's retries that it has been given.
	Retry string `json:"retry,omitempty"`
	// Cause is why bytes last came in vain.
	Cause reason.Reason `json:"cause,omitzero"`
	// Files tell apart what the server has had there.
	Files []digest.SHA256 `json:"files,omitempty"`
	// IgnoresRanges means that each try starts at the first byte.
	IgnoresRanges bool `json:"ignores_ranges,omitzero"`
	// Open is set while the cache may have more from there than the CachedBytes that are counted.
	Open        bool  `json:"open,omitzero"`
	CachedBytes int64 `json:"cached_bytes,omitzero"`
}

// Stream is an attempt that RAUC streams, and whose bytes are not all counted yet.
type Stream struct {
	Attempt statement.AttemptID `json:"attempt"`
	Boot    clock.BootID        `json:"boot"`
	Source  SourceID            `json:"source"`
	Size    int64               `json:"size"`
	// StartBytes is the kernel's count of streamed bytes at the dispatch, and CountedBytes what has been spent since.
	StartBytes   int64 `json:"start_bytes"`
	CountedBytes int64 `json:"counted_bytes,omitzero"`
}

// NewSource is a location that has cost nothing yet.
func NewSource(id SourceID, bundle digest.SHA256, size int64, retry string) Source {
	return Source{ID: id, Bundle: bundle, AllowedBytes: wholeDownloads * size, Retry: retry}
}

// Allows reports whether a try may cost so much.
func (s *Source) Allows(bytes int64) bool { return s.FetchedBytes+bytes <= s.AllowedBytes }

// Cost is what it takes to complete a bundle of which the cache has a part.
func (s *Source) Cost(size, cached int64) int64 {
	if s.IgnoresRanges && cached < size {
		return size
	}
	return size - cached
}

// TakeRetry allows one more download, once for each retry.
func (s *Source) TakeRetry(retry string, size int64) {
	if retry != "" && retry != s.Retry {
		s.Retry, s.Files = retry, nil
		s.allowAnother(size)
	}
}

func (s *Source) allowAnother(size int64) {
	s.AllowedBytes = max(s.AllowedBytes, s.FetchedBytes+size)
}

// IsNew reports whether the server has a file that could earn another download.
func (s *Source) IsNew(file digest.SHA256) bool {
	return len(s.Files) > 0 && len(s.Files) < maxFiles && !slices.Contains(s.Files, file)
}

// TakeNew allows one download of such a file.
func (s *Source) TakeNew(file digest.SHA256, size int64) {
	s.Files = append(s.Files, file)
	s.allowAnother(size)
}

// NoteFile remembers the file that the allowance is spent on. One that is mended before a
// download starts takes the old one's place. If it is mended later, it is new.
func (s *Source) NoteFile(file digest.SHA256, startsAnew bool) {
	if len(s.Files) == 0 || len(s.Files) == 1 && startsAnew {
		s.Files = []digest.SHA256{file}
	}
}

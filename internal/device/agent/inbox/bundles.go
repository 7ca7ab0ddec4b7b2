package inbox

import (
	"crypto/sha256"
	"io"
	"os"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/digest"
)

// bundleFinder matches intents to files by content, so names do not matter.
type bundleFinder struct {
	digests map[file]digest.SHA256
}

// find returns the path of the statement's bundle, or "". One file of the right
// size needs no hashing here, since the cache verifies its copy, unless it
// would displace the location that the desired bundle already has.
func (b *bundleFinder) find(s statementFile, desired campaign.Desired) string {
	artifact := s.artifact
	var candidates []file
	for _, sibling := range s.siblings {
		if sibling.size == artifact.Size {
			candidates = append(candidates, sibling)
		}
	}
	for _, candidate := range candidates {
		displaces := desired.Artifact.SHA256 == artifact.SHA256 && desired.Location != "" && desired.Location != candidate.path
		needsNoHash := len(candidates) == 1 && !displaces
		if needsNoHash || b.digest(candidate) == artifact.SHA256 {
			return candidate.path
		}
	}
	return ""
}

func (b *bundleFinder) digest(f file) digest.SHA256 {
	if known, ok := b.digests[f]; ok {
		return known
	}
	source, err := os.Open(f.path)
	if err != nil {
		return ""
	}
	defer source.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, source); err != nil {
		return ""
	}
	if b.digests == nil {
		b.digests = map[file]digest.SHA256{}
	}
	b.digests[f] = digest.Sum(sum)
	return b.digests[f]
}

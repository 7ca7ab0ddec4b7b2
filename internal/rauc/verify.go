package rauc

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"

	"pawl/internal/wire/slot"
)

// verifyChunkBytes is how much of a slot is read between two looks at the context.
const verifyChunkBytes = 4 << 20

// Verify implements Installer. From 1.11 RAUC's status tells of a write that broke
// off, and nothing is read. Before that a hash can tell, if the slot is a plain copy of its image.
func (c *Client) Verify(ctx context.Context, name slot.Name) error {
	version, err := ProgramVersion(ctx, c.options.Program)
	if err != nil || AtLeast(version, 1, 11) {
		return err
	}
	rauc, err := c.service(ctx)
	if err != nil {
		return err
	}
	reported, err := rauc.slotStatuses(ctx)
	i := slices.IndexFunc(reported, func(each slotStatus) bool { return each.Name == string(name) })
	if err != nil || i < 0 {
		return err
	}
	status := reported[i].Status
	recorded := field[string](status, "sha256")
	if field[string](status, "type") != "raw" || recorded == "" {
		return nil
	}
	switch found, err := hashPrefix(ctx, field[string](status, "device"), int64(field[uint64](status, "size"))); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("slot %s cannot be read (%w), so %w", name, err, ErrNotWhole)
	case found != recorded:
		return fmt.Errorf("slot %s does not have the hash of its image, so %w", name, ErrNotWhole)
	}
	return nil
}

// hashPrefix returns the SHA-256 of the first size bytes of a device.
func hashPrefix(ctx context.Context, path string, size int64) (string, error) {
	device, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer device.Close()
	hash := sha256.New()
	for left := size; left > 0 && ctx.Err() == nil; left -= verifyChunkBytes {
		if _, err := io.CopyN(hash, device, min(left, verifyChunkBytes)); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

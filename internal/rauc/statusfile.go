package rauc

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"pawl/internal/platform/smallfile"
	"pawl/internal/rauc/keyfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// ReadStatusFile returns the slots of which RAUC's central status file has a record. A
// hook has no other way to them, since RAUC answers no question while it installs.
// There are none if RAUC keeps no such file, or has never written it.
func (c SystemConf) ReadStatusFile() ([]slot.Slot, error) {
	path := c.StatusFile
	if path == "" && c.DataDirectory != "" {
		path = filepath.Join(c.DataDirectory, "central.raucs")
	}
	if path == "" || path == "per-slot" {
		return nil, nil
	}
	content, err := smallfile.Read(path, smallfile.Document)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	file, err := keyfile.Parse(path, content)
	if err != nil {
		return nil, err
	}
	var slots []slot.Slot
	for _, group := range file.Groups {
		if name, isSlot := strings.CutPrefix(group.Name, "slot."); isSlot {
			class, _, _ := strings.Cut(name, ".")
			installs, _ := strconv.ParseUint(group.String("installed.count"), 10, 32) // RAUC too reads a bad count as zero.
			slots = append(slots, slot.Slot{
				Name: slot.Name(name), Class: slot.Class(class), Status: slot.Status(group.String("status")),
				Image: digest.SHA256(group.String("sha256")), Version: group.String("bundle.version"), Installs: uint32(installs),
			})
		}
	}
	return slots, nil
}

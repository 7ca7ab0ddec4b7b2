package effect

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
)

// Key names one logical effect on one device.
type Key = protocol.EffectKey

// Per is how often an effect is meant to happen.
type Per string

// The values of once_per.
const (
	PerDevice     Per = "device"
	PerSlot       Per = "slot"
	PerRelease    Per = "release"
	PerTransition Per = "transition"
)

// Scope is the one device, slot content, release or transition that an effect
// happens for.
type Scope struct {
	Per Per `json:"once_per"`
	// Name is the slot's, the release's or the transition's.
	Name string `json:"name,omitempty"`
	// Image is what the slot is given.
	Image digest.SHA256 `json:"image,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// SlotScope is the scope of one image in one slot.
func SlotScope(name slot.Name, image digest.SHA256) Scope {
	return Scope{Per: PerSlot, Name: string(name), Image: image}
}

func (s Scope) String() string {
	switch {
	case s.Image != "":
		return fmt.Sprintf("%s %s (%s)", s.Per, s.Name, s.Image.Short())
	case s.Name != "":
		return fmt.Sprintf("%s %s", s.Per, s.Name)
	}
	return string(s.Per)
}

// Identity is all that enters a key.
type Identity struct {
	Name    string
	Version int
	Device  string
	Scope   Scope
}

// Key hashes the identity. The encoding is frozen: a change would make every
// effect in the field a new one.
func (i Identity) Key() Key {
	return Key(digest.Of(netstrings(nil, "pawl effect key 1",
		i.Name, strconv.Itoa(i.Version), i.Device, string(i.Scope.Per), i.Scope.Name, string(i.Scope.Image))))
}

// Content is what an effect asks for, as opposed to how it is delivered.
// Variables in it are not expanded.
type Content struct {
	Inputs map[string]string
	// Arguments come after the program.
	Arguments []string
	// Files are the digests of the effect's files, in order of their names.
	Files []digest.SHA256
	// Body is JSON with its members in order of name.
	Body []byte
}

// Fingerprint hashes the content. The encoding is frozen: a change would turn
// every replay in the field into a conflict.
func (c Content) Fingerprint() digest.SHA256 {
	encoded := netstrings(nil, "pawl effect fingerprint 1")
	for _, name := range slices.Sorted(maps.Keys(c.Inputs)) {
		encoded = netstrings(encoded, "input", name, c.Inputs[name])
	}
	for _, argument := range c.Arguments {
		encoded = netstrings(encoded, "argument", argument)
	}
	for _, file := range c.Files {
		encoded = netstrings(encoded, "file", string(file))
	}
	if len(c.Body) > 0 {
		encoded = netstrings(encoded, "body", string(c.Body))
	}
	return digest.Of(encoded)
}

// netstrings appends each field as "length:bytes,", so that no two lists of
// fields have the same encoding.
func netstrings(encoded []byte, fields ...string) []byte {
	for _, field := range fields {
		encoded = append(strconv.AppendInt(encoded, int64(len(field)), 10), ':')
		encoded = append(append(encoded, field...), ',')
	}
	return encoded
}

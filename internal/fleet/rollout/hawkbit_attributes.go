package rollout

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// hawkBit's own limits on a device's attributes.
const (
	MaxAttributes     = 100
	MaxAttributeChars = 128
)

// ClientLabel has the value HawkbitAgent while a hawkBit client speaks for a device.
const ClientLabel = "pawl.client"

// AttributeMode is how new attributes meet the known ones.
type AttributeMode string

// The modes.
const (
	MergeAttributes   AttributeMode = "merge"
	ReplaceAttributes AttributeMode = "replace"
	RemoveAttributes  AttributeMode = "remove"
)

// AttributeKey spells an attribute's name as a label key: "HW Revision" is hw-revision.
func AttributeKey(name string) string {
	key := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) && !unicode.IsUpper(r) || unicode.IsDigit(r) || strings.ContainsRune("-_./", r) {
			return r
		}
		return '-'
	}, strings.Join(strings.Fields(strings.ToLower(name)), "-"))
	return strings.ToValidUTF8(key[:min(len(key), protocol.MaxLabelKeyBytes)], "")
}

// with returns the attributes after a change. An empty value is none.
func (mode AttributeMode) with(known, given map[string]string) (map[string]string, error) {
	next := map[string]string{}
	if mode != ReplaceAttributes {
		maps.Copy(next, known)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		key, value := AttributeKey(name), strings.TrimSpace(visible.Line(given[name]))
		switch {
		case key == "" || max(utf8.RuneCountInString(name), utf8.RuneCountInString(value)) > MaxAttributeChars:
			return nil, reason.BadField.Because("the attribute %q needs a name, and neither that nor its value may have more than %d characters", reason.Clip(name, 60), MaxAttributeChars)
		case mode == RemoveAttributes || value == "":
			delete(next, key)
		default:
			next[key] = value
		}
	}
	if len(next) > MaxAttributes {
		return nil, reason.TooLarge.Because("the device would have %d attributes, and the limit is %d", len(next), MaxAttributes)
	}
	if len(next) == 0 {
		return nil, nil
	}
	return next, nil
}

// TakeAttributes takes what the client says of its device. While an agent speaks for that, they only count if they show that it is gone.
func (s *StandIn) TakeAttributes(mode AttributeMode, given map[string]string) error {
	d, h := s.device, &s.device.Hawkbit
	attributes, err := mode.with(h.Attributes, given)
	if err != nil || d.hasAgent() && !d.hasLostAgent(attributes[s.settings.VersionKey], s.now) {
		return err
	}
	said, _ := MergeAttributes.with(nil, given) // What is wrong with them has shown above.
	key := s.settings.VersionKey
	h.Attributes, h.ToldVersion = attributes, attributes[key] != "" && (h.ToldVersion || said[key] != "")
	s.begin()
	h.Told, h.Action.Told = true, h.Action.ID != 0
	s.countAsReport()
	s.tend()
	s.satisfy()
	return nil
}

// forgetAdoptedVersion is for a device that has installed since: its client has never sent a version, and may never send one.
func (s *StandIn) forgetAdoptedVersion() {
	if h := &s.device.Hawkbit; !h.ToldVersion {
		h.Attributes, _ = RemoveAttributes.with(h.Attributes, map[string]string{s.settings.VersionKey: ""}) // It has no value to be too long.
		s.observe()
	}
}

// observe reads the version and the board from the attributes.
func (s *StandIn) observe() {
	d := s.device
	observed, version := &d.Report.Status.Observed, d.Hawkbit.Attributes[s.settings.VersionKey]
	if observed.Compatible = d.Hawkbit.Attributes[s.settings.CompatibleKey]; version == observed.Version {
		return
	}
	if observed.Version != "" {
		d.PreviousVersion = observed.Version
	}
	observed.Version = version
	s.judgeVersion()
}

// label is one of those that the attributes give.
func (h *Hawkbit) label(key string) (value string, has bool) {
	switch key {
	case protocol.KeyID, protocol.KeyVersion, protocol.KeyCompatible:
		return "", false
	case ClientLabel:
		if has = h.Speaks; has {
			value = HawkbitAgent
		}
		return value, has
	}
	value, has = h.Attributes[key]
	return value, has
}

func (h *Hawkbit) labels() map[string]string {
	labels := map[string]string{}
	for _, key := range append(slices.Collect(maps.Keys(h.Attributes)), ClientLabel) {
		if value, has := h.label(key); has {
			labels[key] = value
		}
	}
	return labels
}

package fleet

import (
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"io"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

// HawkbitHashes are a bundle's digests for hawkBit clients, which check their download against the SHA-1.
type HawkbitHashes struct {
	SHA1 string `json:"sha1,omitempty" doc:"For hawkBit clients, which are given no bundle without it."`
	MD5  string `json:"md5,omitempty"`
}

// HashForHawkbit reads a bundle to its end.
func HashForHawkbit(content io.Reader) (HawkbitHashes, error) {
	long, short := sha1.New(), md5.New()
	_, err := io.Copy(io.MultiWriter(long, short), content)
	return HawkbitHashes{SHA1: hex.EncodeToString(long.Sum(nil)), MD5: hex.EncodeToString(short.Sum(nil))}, err
}

// Adoption is what an operator brings of a device from hawkBit.
type Adoption struct {
	Token      string            `json:"token,omitempty" doc:"Its target token. Leave it out for a device with a gateway token or a certificate."`
	Attributes map[string]string `json:"attributes,omitempty" doc:"They stand until the device sends its own."`
}

// HawkbitClient is what the fleet knows of a device's hawkBit client.
type HawkbitClient struct {
	InUse      bool              `json:"in_use" doc:"False once an agent speaks for the device."`
	HasToken   bool              `json:"has_token" doc:"Whether the fleet has a target token for it."`
	Attributes map[string]string `json:"attributes,omitempty" doc:"The last that it sent, or else those that were adopted."`
	Action     int64             `json:"action,omitzero" doc:"The id of its open action."`
}

// CountsWritten follows the successes of a campaign with Spec.CountWritten.
const CountsWritten = "a hawkBit device with no version counts as a success once written, with no proof that it boots"

// UsesHawkbit reports whether the device has a hawkBit client in place of the agent.
func (d DeviceDetail) UsesHawkbit() bool {
	return d.Agent == rollout.HawkbitAgent || d.Hawkbit != nil && d.Hawkbit.InUse
}

// IsOnlyWritten reports whether the device's success in its campaign is one that nothing has proved.
func (d DeviceDetail) IsOnlyWritten() bool {
	if d.Desired == nil || d.Desired.Progress != rollout.Succeeded || d.Status == nil {
		return false
	}
	last := d.Status.LastAttempt()
	return last != nil && last.Code == reason.CountedWritten
}

// Credential says how the client gets in.
func (c HawkbitClient) Credential() string {
	if c.HasToken {
		return "a target token"
	}
	return "a gateway token or a client certificate"
}

// Note is what a list says beside a member.
func (m Member) Note() string {
	switch {
	case m.Why != nil:
		return m.Why.Text
	case m.CountsWritten:
		return "in this campaign, " + CountsWritten
	}
	return m.Device.Note
}

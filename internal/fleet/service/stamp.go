package service

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
)

// Stamp returns the text that an export leaves on a stick. No device can have it
// before now, so a report that repeats it was made later. Nothing is stored for it.
func (s Devices) Stamp(ctx context.Context, by fleet.Operator) (fleet.Stamp, error) {
	return readAs(ctx, s.core, by, operateInScope, func(v view) (fleet.Stamp, error) { return fleet.Stamp{Text: v.stamp(v.now)}, nil })
}

func (v view) stamp(at time.Time) string {
	text := protocol.StampPrefix + at.Format(time.RFC3339Nano)
	mac := hmac.New(sha256.New, []byte(v.authority.SigningKey))
	mac.Write([]byte(text))
	return text + " " + hex.EncodeToString(mac.Sum(nil))
}

// timeOfStamp is zero for any but a stamp of the present signing key.
func (v view) timeOfStamp(stamp string) time.Time {
	spelled, _, _ := strings.Cut(strings.TrimPrefix(stamp, protocol.StampPrefix), " ")
	at, err := time.Parse(time.RFC3339Nano, spelled)
	if err != nil || v.authority.SigningKey == "" || at.After(v.now) || !hmac.Equal([]byte(stamp), []byte(v.stamp(at))) {
		return time.Time{}
	}
	return at
}

package protocol

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// SecretBytes is how much randomness a device's secret has. It is sent as hex.
const SecretBytes = 32

// Authorization is the value of the header that carries the credential.
func (c Credential) Authorization() string {
	return "Bearer " + base64.RawURLEncoding.EncodeToString([]byte(c.Device)) + "." + c.Secret
}

// ParseAuthorization reads a device's Authorization header.
func ParseAuthorization(header string) (credential Credential, ok bool) {
	token, bearer := strings.CutPrefix(header, "Bearer ")
	encoded, secret, _ := strings.Cut(token, ".")
	id, err := base64.RawURLEncoding.DecodeString(encoded)
	credential = Credential{Device: statement.DeviceID(id), Secret: secret}
	return credential, bearer && err == nil && len(secret) == 2*SecretBytes && credential.Device.Check() == nil
}

// Hash is all that a server keeps of the secret.
func (c Credential) Hash() digest.SHA256 { return digest.Of([]byte(c.Secret)) }

// Pass stands in for a device's secret in a request for one bundle, and opens
// nothing else. A device makes it by itself, and it lasts while the device needs the bundle.
func Pass(credentialHash, bundle digest.SHA256) string {
	mac := hmac.New(sha256.New, []byte(credentialHash))
	mac.Write([]byte(bundle))
	return hex.EncodeToString(mac.Sum(nil))
}

// PassHeader comes with a bundle's bytes. It holds an Authorization with a timed pass.
const PassHeader = "Pawl-Pass"

// passEndDigits is how much of a timed pass spells its end, in seconds since 1970.
const passEndDigits = 16

// TimedPass is a pass that also ends at a time. It is for RAUC, which logs the headers of a stream.
func TimedPass(credentialHash, bundle digest.SHA256, end time.Time) string {
	spelled := fmt.Sprintf("%0*x", passEndDigits, end.Unix())
	return spelled + Pass(credentialHash, bundle+digest.SHA256(" until "+spelled))[passEndDigits:]
}

// CheckTimedPass returns the end of a pass, if it is a timed one for this credential and bundle.
func CheckTimedPass(pass string, credentialHash, bundle digest.SHA256) (end time.Time, ok bool) {
	seconds, err := strconv.ParseInt(pass[:min(len(pass), passEndDigits)], 16, 64)
	end = time.Unix(seconds, 0)
	return end, err == nil && hmac.Equal([]byte(pass), []byte(TimedPass(credentialHash, bundle, end)))
}

// Fingerprint is the part of a credential's hash that an operator compares
// before admitting a device.
func Fingerprint(hash digest.SHA256) string { return string(hash[:min(len(hash), 20)]) }

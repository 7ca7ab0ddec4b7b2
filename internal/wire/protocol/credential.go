package protocol

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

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
// nothing else. RAUC logs the headers of a stream, so it must not get the secret.
func Pass(credentialHash, bundle digest.SHA256) string {
	mac := hmac.New(sha256.New, []byte(credentialHash))
	mac.Write([]byte(bundle))
	return hex.EncodeToString(mac.Sum(nil))
}

// Fingerprint is the part of a credential's hash that an operator compares
// before admitting a device.
func Fingerprint(hash digest.SHA256) string { return string(hash[:min(len(hash), 20)]) }

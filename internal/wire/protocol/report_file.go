package protocol

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// A report file is a check-in that a person carries. Nobody trusts the carrier, so it holds no secret,
// and is signed with a key that follows from the device's secret. The fleet keeps only the public
// half, which it derives at a check-in. Until then, a voucher speaks for the key.

const (
	// ReportPrefix starts every report file.
	ReportPrefix = `{"pawl_report":`
	// MaxFileEntries bounds the log entries of a report file, which has a device's whole log.
	MaxFileEntries = 4096
)

// ReportKey is the public half of a device's Ed25519 key, in hex.
type ReportKey string

// ReportFile is what a report file says.
type ReportFile struct {
	// Made is by the device's clock, which may be wrong.
	Made time.Time `json:"made"`
	// Stamp repeats the stick's StampFile.
	Stamp string    `json:"stamp,omitempty"`
	Key   ReportKey `json:"key"`
	// BySecret and ByToken are vouchers for Key, made with the device's secret and with its enrolment token.
	BySecret string `json:"by_secret"`
	ByToken  string `json:"by_token,omitempty"`
	Report   Report `json:"report"`
}

func (c Credential) signingKey() ed25519.PrivateKey {
	seed := hmac.New(sha256.New, []byte(c.Secret))
	seed.Write([]byte("pawl report key"))
	return ed25519.NewKeyFromSeed(seed.Sum(nil))
}

// ReportKey checks the device's report files. It does not follow from Hash.
func (c Credential) ReportKey() ReportKey {
	return ReportKey(hex.EncodeToString(c.signingKey()[ed25519.SeedSize:]))
}

// Hash stands in for that of a secret which the fleet has not been shown. No secret has it.
func (k ReportKey) Hash() digest.SHA256 { return digest.Of([]byte("pawl report key " + k)) }

// Voucher is the word of whoever has the secret with this hash that the key is the device's.
func (f *ReportFile) Voucher(hash digest.SHA256) string {
	return Pass(hash, f.Key.Hash()+" of "+digest.SHA256(f.Report.Status.Device))
}

// HasToken reports whether the device had the token with this hash.
func (f *ReportFile) HasToken(hash digest.SHA256) bool {
	return hmac.Equal([]byte(f.ByToken), []byte(f.Voucher(hash)))
}

// Sign returns the file's bytes, which are the same for the same content. token may be empty.
func (f ReportFile) Sign(c Credential, token string) ([]byte, error) {
	f.Key, f.ByToken = c.ReportKey(), ""
	if f.BySecret = f.Voucher(c.Hash()); token != "" {
		f.ByToken = f.Voucher(digest.Of([]byte(token)))
	}
	signed, err := json.Marshal(&f, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	signature := hex.EncodeToString(ed25519.Sign(c.signingKey(), signed))
	return append(append([]byte(ReportPrefix), signed...), `,"signature":"`+signature+"\"}\n"...), err
}

// IsReportFile reports whether a file starts as a report does.
func IsReportFile(start []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(start, []byte("\uFEFF")), []byte(ReportPrefix))
}

// ParseReportFile checks that a file is as the holder of its key signed it, and not whose key that is.
// It ignores fields that it does not know, since a device's Pawl may be newer than the server.
func ParseReportFile(content []byte) (file ReportFile, err error) {
	if !IsReportFile(content) {
		return file, reason.BadReport.Because("the file is not a device's report").Then("name a file that pawl report or the agent has written")
	}
	var outer struct {
		Signed    jsontext.Value `json:"pawl_report"`
		Signature string         `json:"signature"`
	}
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	if json.Unmarshal(content, &outer, json.RejectUnknownMembers(true)) != nil || json.Unmarshal(outer.Signed, &file) != nil {
		return ReportFile{}, reason.BadReport.Because("the report is cut short, damaged or altered")
	}
	key, signature := fromHex(string(file.Key)), fromHex(outer.Signature)
	if len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, outer.Signed, signature) {
		return ReportFile{}, reason.BadReport.Because("the report is damaged or altered: its signature does not fit")
	}
	return file, nil
}

// fromHex is nil for any spelling but the lower-case one.
func fromHex(text string) []byte {
	if decoded, err := hex.DecodeString(text); err == nil && hex.EncodeToString(decoded) == text {
		return decoded
	}
	return nil
}

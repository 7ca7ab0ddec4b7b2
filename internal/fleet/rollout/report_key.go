package rollout

import (
	"crypto/hmac"
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
)

// A device's secret and its report key are one credential. The fleet may meet either first.

// Signed reports whether a report file is signed with the device's key. A key that the fleet has not met needs
// the secret's voucher. That one could be made from a copy of the database, so it counts only until the key is known.
func (c *Credential) Signed(file *protocol.ReportFile) bool {
	if c.ReportKey != "" {
		return file.Key == c.ReportKey
	}
	return c.SecretHash != "" && hmac.Equal([]byte(file.BySecret), []byte(file.Voucher(c.SecretHash)))
}

// CredentialOf names the credential behind a report file, as Enrol and CheckCredential take it. d is nil for an unknown id.
func (d *Device) CredentialOf(file *protocol.ReportFile) digest.SHA256 {
	if d == nil {
		return file.Key.Hash()
	}
	if d.Signed(file) {
		return d.SecretHash
	}
	if i := d.claimWith(file.Key); i >= 0 {
		return d.Claims[i].Credential
	}
	return file.Key.Hash()
}

// LacksSecret reports whether the fleet knows the device only by its report key. SecretHash is then no secret.
func (c *Credential) LacksSecret() bool {
	return c.ReportKey != "" && c.SecretHash == c.ReportKey.Hash()
}

// learnSecret completes a credential or a claim that came by file, once its device shows the secret on a link.
func (c *Credential) learnSecret(applicant Applicant) {
	switch i := c.claimWith(applicant.ReportKey); {
	case applicant.ByFile || applicant.ReportKey == "":
	case c.ReportKey == applicant.ReportKey && c.LacksSecret():
		c.SecretHash = applicant.Credential
	case i >= 0:
		c.Claims = slices.Clone(c.Claims)
		c.Claims[i].Credential = applicant.Credential
	}
}

func (c *Credential) claimWith(key protocol.ReportKey) int {
	return slices.IndexFunc(c.Claims, func(claim Claim) bool { return claim.ReportKey == key })
}

// knowsKey reports whether the key is the device's own, or waits to be admitted.
func (c *Credential) knowsKey(key protocol.ReportKey) bool {
	return key != "" && (key == c.ReportKey || c.claimWith(key) >= 0)
}

// MayApplyByFile is MayApply for a report file. A device's statements lie on the same stick,
// so they are no grounds for a claim on its id once that is taken. d is nil for an unknown id.
func MayApplyByFile(d *Device, applicant Applicant, proof VerifiedProof) bool {
	switch {
	case applicant.Voucher != "", d != nil && d.hearsFile():
		return true
	case d != nil:
		proof = VerifiedProof{}
	}
	return MayApply(d, applicant, proof)
}

// hearsFile reports whether a report file with no voucher is grounds for a claim. An operator has
// listed the id and brought the file, but anyone may have written that, so it pushes out no other.
func (c *Credential) hearsFile() bool {
	return c.SecretHash == "" && !c.Revoked && len(c.Claims) < maxClaims
}

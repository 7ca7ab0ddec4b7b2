package bundlefile_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pawl/internal/rauc/bundlefile"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

const (
	isAuthority = "basicConstraints=critical,CA:true\n"
	p256        = "ec -pkeyopt ec_paramgen_curve:P-256"
)

// issued describes a certificate. It is its own issuer unless it names one.
type issued struct{ name, issuer, extensions, key, flags string }

func (w workshop) openssl(format string, args ...any) {
	w.Helper()
	w.run("openssl", strings.Fields(fmt.Sprintf(format, args...))...)
}

func (w workshop) issue(c issued) {
	w.Helper()
	common, _, _ := strings.Cut(c.name, "~")
	w.openssl("req -new -nodes -subj /CN=%s -keyout %[2]s.key -out %[2]s.csr -newkey %s", common, c.name, cmp.Or(c.key, p256))
	by := "-key " + c.name + ".key"
	if c.issuer != "" {
		by = fmt.Sprintf("-CA %[1]s.pem -CAkey %[1]s.key", c.issuer)
	}
	if c.extensions != "" {
		w.write("extensions", []byte(c.extensions))
		by += " -extfile extensions"
	}
	w.openssl("x509 -req -in %[1]s.csr -out %[1]s.pem %s %s", c.name, by, c.flags)
}

// revoke writes a CRL, which is of version 1 as it has no number.
func (w workshop) revoke(file, issuer, flags string, revoked ...string) {
	w.Helper()
	w.write("index", nil)
	w.write("ca.conf", fmt.Appendf(nil, "[ca]\ndefault_ca=d\n[d]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=9\ncertificate=%[1]s.pem\nprivate_key=%[1]s.key\n", issuer))
	for _, name := range revoked {
		w.openssl("ca -config ca.conf -revoke %s.pem", name)
	}
	w.openssl("ca -config ca.conf -gencrl -out %s.pem %s", file, flags)
}

// device is the keyring and the settings of one.
type device struct{ keyring, system, settings string }

// judge returns what RAUC and the server say of a bundle. Only rauc extract reads all of one with no device-mapper.
func (w workshop) judge(d device, bundle []byte) (raucTakes bool, refusal error) {
	w.Helper()
	var trusted []byte
	for name := range strings.FieldsSeq(d.keyring) {
		trusted = append(trusted, w.read(name+".pem")...)
	}
	conf := fmt.Appendf(nil, "[system]\ncompatible=gateway\nbootloader=noop\n%s\n[keyring]\npath=keyring\n%s\n", d.system, d.settings)
	w.write("keyring", trusted)
	w.write("system.conf", conf)
	w.write("judged.raucb", bundle)
	rigtest.Must(w, os.RemoveAll(filepath.Join(w.dir, "extracted")))
	extract := exec.Command(rig.Program(), "--conf=system.conf", "extract", "judged.raucb", "extracted")
	extract.Dir = w.dir
	keyring, err := bundlefile.ParseKeyring(trusted)
	rigtest.Must(w, err)
	rigtest.Must(w, keyring.Configure("system.conf", conf))
	info, refusal := read(bundle)
	if refusal == nil {
		refusal = keyring.Verify(bytes.NewReader(bundle), int64(len(bundle)), info, time.Now())
	}
	return extract.Run() == nil, refusal
}

func isUnchecked(err error) bool {
	_, is := errors.AsType[*bundlefile.UncheckedError](err)
	return is
}

// agree expects a refusal with these words, or none.
func (w workshop) agree(what string, d device, bundle []byte, words string) {
	w.Helper()
	raucTakes, refusal := w.judge(d, bundle)
	if raucTakes != (words == "") || raucTakes != (refusal == nil) || isUnchecked(refusal) || !strings.Contains(fmt.Sprint(refusal), words) {
		w.Errorf("%s with %+v: RAUC takes it: %t; the server says %v; want %q", what, d, raucTakes, refusal, words)
	}
}

// signedBy takes the signer, and then the intermediates that the bundle brings.
func (w workshop) signedBy(format, chain string) []byte {
	w.Helper()
	names := strings.Fields(chain)
	flags := []string{"--cert=" + names[0] + ".pem", "--key=" + names[0] + ".key"}
	for _, name := range names[1:] {
		flags = append(flags, "--intermediate="+name+".pem")
	}
	return w.build(recipe{format: format, flags: flags})
}

// resigned has OpenSSL sign a plain bundle anew, as a signing service would.
func (w workshop) resigned(plain []byte, flags string) []byte {
	w.Helper()
	payload := plain[:len(plain)-8-int(binary.BigEndian.Uint64(plain[len(plain)-8:]))]
	w.write("payload", payload)
	w.openssl("cms -sign -binary -in payload -outform DER -out signature %s", flags)
	signature := w.read("signature")
	return binary.BigEndian.AppendUint64(slices.Concat(payload, signature), uint64(len(signature)))
}

func TestAKeyringTrustsTheChainsThatRAUCDoes(t *testing.T) {
	w := newWorkshop(t)
	for _, c := range []issued{
		{name: "root", extensions: isAuthority}, {name: "release", issuer: "root"}, {name: "development"},
		{name: "root~twin", extensions: isAuthority}, {name: "forged", issuer: "root~twin"},
		{name: "middle", issuer: "root", extensions: isAuthority + "keyUsage=keyCertSign,cRLSign"}, {name: "below", issuer: "middle"},
		{name: "expired", issuer: "root", flags: "-days -1"},
		{name: "old-root", extensions: isAuthority, flags: "-days -1"}, {name: "of-old-root", issuer: "old-root"},
		{name: "of-release", issuer: "release"},
		{name: "no-sign", issuer: "root", extensions: isAuthority + "keyUsage=digitalSignature"}, {name: "of-no-sign", issuer: "no-sign"},
		{name: "short", extensions: "basicConstraints=CA:true,pathlen:0"}, {name: "too-deep", issuer: "short", extensions: isAuthority}, {name: "of-too-deep", issuer: "too-deep"},
		{name: "of-development", issuer: "development", flags: "-sha1"},
		{name: "code", issuer: "root", extensions: "extendedKeyUsage=codeSigning\nkeyUsage=critical,digitalSignature"},
		{name: "mail", issuer: "root", extensions: "extendedKeyUsage=emailProtection"},
		{name: "cipher", issuer: "root", extensions: "keyUsage=keyAgreement"}, {name: "server", issuer: "root", extensions: "nsCertType=server"},
		{name: "web", issuer: "root", extensions: isAuthority + "extendedKeyUsage=serverAuth"}, {name: "of-web", issuer: "web", extensions: "extendedKeyUsage=codeSigning,emailProtection\nkeyUsage=digitalSignature"},
		{name: "odd", issuer: "root", extensions: "1.2.3.4=critical,ASN1:NULL"},
		{name: "rsa", key: "rsa:2048", extensions: isAuthority}, {name: "of-pss", issuer: "rsa", flags: "-sigopt rsa_padding_mode:pss"},
		{name: "edwards", key: "ed25519", extensions: isAuthority}, {name: "of-edwards", issuer: "edwards"},
	} {
		w.issue(c)
	}
	w.revoke("root-crl", "root", "-crl_lastupdate 20200101000000Z")
	w.revoke("middle-crl", "middle", "")
	w.revoke("revoking", "root", "", "release", "middle")
	w.revoke("stale", "root", "-crl_lastupdate 20200101000000Z -crl_nextupdate 20200201000000Z")
	w.revoke("twin-crl", "root~twin", "")
	const crl, partial, codesign = "check-crl=true", "allow-partial-chain=true", "check-purpose=codesign"
	built := map[string][]byte{}
	for _, c := range []struct{ chain, keyring, settings, refusal string }{
		{"release", "root", "", ""},
		{"development", "root development", "", ""},
		{"development", "root", "", "CN=development, which is not in the keyring"},
		{"forged", "root", "", "not issued with the key of CN=root"},
		{"release", "release", "", "allow-partial-chain"},
		{"release", "release", partial, ""},
		{"below middle", "root", "", ""},
		{"below", "root middle", "", ""},
		{"below", "root", "", "neither in the keyring nor in the bundle"},
		{"below middle root", "development", "", "CN=root, which is not in the keyring"},
		{"below middle", "middle", "", "allow-partial-chain"},
		{"below", "middle", partial, ""},
		{"expired", "root", "", "CN=expired expired at"},
		{"of-old-root", "old-root", "", "CN=old-root expired at"},
		{"of-release release", "root", "", "no certificate authority"},
		{"of-no-sign no-sign", "root", "", "keyCertSign"},
		{"of-too-deep too-deep", "short", "", "allows 0 authorities"},
		{"of-development", "development", "", ""},
		{"odd", "root", "", "critical extension 1.2.3.4"},
		{"rsa", "rsa", "", ""},
		{"of-pss", "rsa", "", ""},
		{"of-edwards", "edwards", "", ""},

		{"code", "root", "", "emailProtection"},
		{"code", "root", codesign, ""},
		{"code", "root", "check-purpose=any", ""},
		{"mail", "root", "", ""},
		{"mail", "root", codesign, "codeSigning"},
		{"release", "root", codesign, "codeSigning"},
		{"cipher", "root", "", "digitalSignature"},
		{"cipher", "root", "check-purpose=any", ""},
		{"server", "root", "", "nsCertType"},
		{"of-web web", "root", "", "CN=web lacks"},
		{"of-web web", "root", codesign, "CN=web lacks"},

		{"release", "root root-crl", crl, ""},
		{"release", "root revoking", crl, "CN=release was revoked"},
		{"release", "root root-crl revoking", crl, "CN=release was revoked"},
		{"release", "root revoking", "", ""},
		{"mail", "root revoking", crl, ""},
		{"release", "root", crl, "the keyring has none"},
		{"release", "root twin-crl", crl, "the keyring has none"},
		{"release", "root stale", crl, "has expired"},
		{"below middle", "root root-crl middle-crl", crl, ""},
		{"below middle", "root root-crl", crl, "a CRL that CN=middle has signed"},
		{"below middle", "root revoking middle-crl", crl, "CN=middle was revoked"},
		{"below", "middle middle-crl", crl + "\n" + partial, "a CRL that CN=root has signed"},
	} {
		if built[c.chain] == nil {
			built[c.chain] = w.signedBy([]string{"plain", "verity"}[len(built)%2], c.chain)
		}
		w.agree(c.chain, device{keyring: c.keyring, settings: c.settings}, built[c.chain], c.refusal)
	}
}

func TestAKeyringTakesTheSignaturesThatRAUCDoes(t *testing.T) {
	w := newWorkshop(t)
	w.certify("rsa", "rsa:2048")
	plain, both := w.build(recipe{}), device{keyring: "ec rsa"}
	const ec, rsa = "-signer ec.pem -inkey ec.key ", "-signer rsa.pem -inkey rsa.key "
	for flags, refusal := range map[string]string{
		ec + "-noattr": "", ec + "-keyid": "", ec + "-md sha512": "", rsa + "-md sha1": "", rsa + "-keyopt rsa_padding_mode:pss": "",
		ec + "-nocerts": "lacks the signer's certificate",
	} {
		w.agree(flags, both, w.resigned(plain, flags), refusal)
	}
	w.agree("a second signer", both, w.resigned(plain, ec+rsa), "2 signers")
	w.agree("a format", device{keyring: "ec", system: "bundle-formats=-plain"}, plain, "bundle-formats")
	w.agree("a format", device{keyring: "ec", system: "bundle-formats=verity plain"}, plain, "")
	w.issue(issued{name: "large", extensions: "nsComment=" + strings.Repeat("x", 66<<10)})
	w.agree("a large signature", both, w.resigned(plain, ec+"-certfile large.pem"), "max-bundle-signature-size")

	for format, bundle := range map[string][]byte{"plain": plain, "verity": w.build(recipe{format: "verity"}), "bare": w.resigned(plain, ec+"-noattr")} {
		w.agree(format, both, bundle, "")
		for part, offset := range map[string]int{"payload": 200, "signature": len(bundle) - 12} {
			damaged := bytes.Clone(bundle)
			damaged[offset] ^= 1
			w.agree(format+" with a damaged "+part, both, damaged, "damaged")
		}
	}
	if rig.AtLeast(1, 15) {
		w.agree("a signer's name", device{keyring: "ec", settings: "allowed-signer-cns=other;ec"}, plain, "")
		w.agree("a signer's name", device{keyring: "ec", settings: "allowed-signer-cns=other"}, plain, "allowed-signer-cns")
	}
}

func TestACertificateIsJudgedAtTheSigningTimeIfDevicesDoSo(t *testing.T) {
	w := newWorkshop(t)
	bundle := w.build(recipe{})
	info, err := read(bundle)
	rigtest.Must(t, err)
	for setting, want := range map[string]string{"false": "expired", "true": "<nil>"} {
		keyring, err := bundlefile.ParseKeyring(w.read("ec.pem"))
		rigtest.Must(t, err)
		rigtest.Must(t, keyring.Configure("system.conf", []byte("[keyring]\npath=k\nuse-bundle-signing-time="+setting)))
		if err := keyring.Verify(bytes.NewReader(bundle), int64(len(bundle)), info, time.Now().AddDate(1, 0, 0)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("a year later, with %s: %v", setting, err)
		}
	}
	d := device{keyring: "ec", settings: "use-bundle-signing-time=true"}
	w.agree("a signing time", d, bundle, "")
	w.agree("none", d, w.resigned(bundle, "-signer ec.pem -inkey ec.key -noattr"), "no signing time")
}

func TestWhatCannotBeCheckedIsNeitherTakenNorRefused(t *testing.T) {
	w := newWorkshop(t)
	w.certify("rsa", "rsa:2048")
	w.issue(issued{name: "brainpool", issuer: "ec", key: "ec -pkeyopt ec_paramgen_curve:brainpoolP256r1"})
	w.issue(issued{name: "narrow", issuer: "ec", extensions: isAuthority + "nameConstraints=permitted;DNS:example.com"})
	w.issue(issued{name: "of-narrow", issuer: "narrow"})
	crypt := w.build(recipe{format: "crypt"})
	w.run(rig.Program(), "encrypt", "--keyring=ec.pem", "--to=rsa.pem", "update.raucb", "encrypted.raucb")
	for words, bundle := range map[string][]byte{
		"encrypted": w.read("encrypted.raucb"), "cannot read a certificate": w.signedBy("verity", "brainpool"), "name constraints": w.signedBy("plain", "of-narrow narrow"),
	} {
		if _, err := w.judge(device{keyring: "ec"}, bundle); !isUnchecked(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: %v", words, err)
		}
	}
	w.agree("a stranger on a Brainpool curve", device{keyring: "rsa"}, w.signedBy("plain", "brainpool"), "does not stem from the keyring")
	// RAUC extracts a crypt bundle that is not encrypted, and refuses only to install it.
	for keyring, words := range map[string]string{"ec": "rauc encrypt", "rsa": "not in the keyring"} {
		if _, err := w.judge(device{keyring: keyring}, crypt); isUnchecked(err) || !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("a crypt bundle under %s: %v", keyring, err)
		}
	}
}

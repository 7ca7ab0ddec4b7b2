package simulated

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"math/big"
	"slices"
	"sync"
	"time"
)

// File is Encode in the form of a plain bundle, which a fleet takes. No RAUC trusts its signer.
func (b Bundle) File() ([]byte, error) {
	encoded, err := b.Encode()
	return PlainFile(b.ManifestFile(), encoded), err
}

// PlainFile makes a plain bundle of nothing but a manifest of up to 1 MiB, the same every time. The padding follows its squashfs.
func PlainFile(manifest, padding []byte) []byte {
	payload := append(squashfsOf(manifest), padding...)
	signature := sign(payload)
	return binary.BigEndian.AppendUint64(append(payload, signature...), uint64(len(signature)))
}

// squashfsOf makes a filesystem with one file, manifest.raucm, and compresses nothing.
func squashfsOf(manifest []byte) []byte {
	const (
		name                             = "manifest.raucm"
		superblockBytes, blockLog        = 96, 20
		directory, file                  = 1, 2
		gzip, rawWithNoFragmentsOrXattrs = 1, 0x21b
		rawData, rawMetadata             = 1 << 24, 1 << 15
		noFragment, noTable              = 1<<32 - 1, 1<<64 - 1
	)
	pack := func(values ...any) (packed []byte) {
		for _, value := range values {
			packed = must(binary.Append(packed, binary.LittleEndian, value))
		}
		return packed
	}
	metadata := func(content []byte) []byte { return pack(uint16(len(content))|rawMetadata, content) }
	size := uint32(len(manifest))
	listing := pack([]uint32{0, 0, 1}, []uint16{0, 0, file, uint16(len(name) - 1)}, []byte(name))
	fileInode := pack([]uint16{file, 0o644, 0, 0}, []uint32{0, 1, superblockBytes, noFragment, 0, size, size | rawData})
	topInode := pack([]uint16{directory, 0o755, 0, 0}, []uint32{0, 2, 0, 2}, []uint16{uint16(len(listing) + 3), 0}, uint32(3))
	inodes, directories, owners := metadata(slices.Concat(fileInode, topInode)), metadata(listing), metadata(pack(uint32(0)))

	inodesAt := superblockBytes + uint64(size)
	directoriesAt := inodesAt + uint64(len(inodes))
	ownersAt := directoriesAt + uint64(len(directories))
	indexAt := ownersAt + uint64(len(owners))
	return pack(
		[]byte("hsqs"), []uint32{2, 0, 1 << blockLog, 0}, []uint16{gzip, blockLog, rawWithNoFragmentsOrXattrs, 1, 4, 0},
		[]uint64{uint64(len(fileInode)), indexAt + 8, indexAt, noTable, inodesAt, directoriesAt, ownersAt, noTable},
		manifest, inodes, directories, owners, ownersAt,
	)
}

// signer has a key that is no secret.
var signer = sync.OnceValues(func() (ed25519.PrivateKey, *x509.Certificate) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "SIMULATED signer"}, NotBefore: time.Unix(0, 0), NotAfter: time.Unix(1, 0),
	}
	return key, must(x509.ParseCertificate(must(x509.CreateCertificate(nil, template, template, key.Public(), key))))
})

// sign makes a detached CMS signature, as in RFC 5652.
func sign(payload []byte) []byte {
	constructed := func(class, tag int) func(...[]byte) []byte {
		return func(parts ...[]byte) []byte {
			return must(asn1.Marshal(asn1.RawValue{Class: class, Tag: tag, IsCompound: true, Bytes: bytes.Join(parts, nil)}))
		}
	}
	sequence, set := constructed(asn1.ClassUniversal, asn1.TagSequence), constructed(asn1.ClassUniversal, asn1.TagSet)
	option := constructed(asn1.ClassContextSpecific, 0)
	value := func(of any) []byte { return must(asn1.Marshal(of)) }
	pkcs := func(kind, number int) []byte { return value(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, kind, number}) }
	data, signedData, contentType, messageDigest := pkcs(7, 1), pkcs(7, 2), pkcs(9, 3), pkcs(9, 4)
	bySHA256, byEd25519 := sequence(value(asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1})), sequence(value(asn1.ObjectIdentifier{1, 3, 101, 112}))

	key, certificate := signer()
	sum := sha256.Sum256(payload)
	attributes := slices.Concat(sequence(contentType, set(data)), sequence(messageDigest, set(value(sum[:]))))
	signerInfo := sequence(value(1), sequence(certificate.RawIssuer, value(certificate.SerialNumber)),
		bySHA256, option(attributes), byEd25519, value(ed25519.Sign(key, set(attributes))))
	return sequence(signedData, option(sequence(value(1), set(bySHA256), sequence(data), option(certificate.Raw), set(signerInfo))))
}

// must is for what fails only on a type that cannot be encoded.
func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

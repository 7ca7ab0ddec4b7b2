// Command image packs the server's built programs into an OCI image, as a tar file with one
// manifest for each machine. It starts from no other image.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 {
		log.Fatal("usage: image OUTPUT VERSION DIST ARCH...")
	}
	if err := write(os.Args[1], os.Args[2], os.Args[3], os.Args[4:]); err != nil {
		log.Fatal("image: ", err)
	}
}

func write(output, version, dist string, archs []string) error {
	epoch, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64)
	if err != nil {
		return fmt.Errorf("SOURCE_DATE_EPOCH must be the release's time in seconds: %w", err)
	}
	image := layout{created: time.Unix(epoch, 0).UTC()}
	var manifests []oci.Descriptor
	for _, arch := range archs {
		root, err := rootFiles(filepath.Join(dist, "pawl-fleet-linux-"+arch), filepath.Join(dist, "pawl-fleet.licences"))
		if err != nil {
			return err
		}
		manifest, err := image.addImage(platform(arch), config(version), root)
		if err != nil {
			return err
		}
		manifests = append(manifests, manifest)
	}
	// A tag can hold neither of these characters.
	archive, err := image.archive(manifests, strings.NewReplacer("~", "-", "+", "_").Replace(version))
	if err != nil {
		return err
	}
	return os.WriteFile(output, archive, 0o644)
}

func platform(arch string) oci.Platform {
	if arch == "armv7" {
		return oci.Platform{OS: "linux", Architecture: "arm", Variant: "v7"}
	}
	return oci.Platform{OS: "linux", Architecture: arch}
}

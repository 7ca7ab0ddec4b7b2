//go:build dist

package image_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

type probe struct {
	HTTPGet struct{ Path, Scheme string } `yaml:"httpGet"`
}

// pod is what the example's Deployment says of one replica.
type pod struct {
	SecurityContext struct {
		FSGroup int `yaml:"fsGroup"`
	} `yaml:"securityContext"`
	Containers []struct {
		Args []string
		Env  []struct {
			Name      string
			ValueFrom struct {
				SecretKeyRef struct{ Name, Key string } `yaml:"secretKeyRef"`
			} `yaml:"valueFrom"`
		}
		StartupProbe   probe `yaml:"startupProbe"`
		ReadinessProbe probe `yaml:"readinessProbe"`
		LivenessProbe  probe `yaml:"livenessProbe"`
		VolumeMounts   []struct {
			Name      string
			MountPath string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []volume
}

type volume struct {
	Name   string
	Secret *struct {
		SecretName  string      `yaml:"secretName"`
		DefaultMode os.FileMode `yaml:"defaultMode"`
		Optional    bool
	}
}

// cluster is a SIMULATED kubelet: it gives a container the arguments, variables and volumes that the example names.
type cluster struct {
	*testing.T
	image   unpacked
	pod     pod
	secrets map[string]map[string]string
	// socket is PostgreSQL's, which stands in for the network.
	socket string
}

func newCluster(t *testing.T) *cluster {
	var deployment struct {
		Spec struct{ Template struct{ Spec pod } }
	}
	rigtest.Must(t, yaml.Unmarshal([]byte(read(t, checkout+"/packaging/kubernetes/pawl-fleet.yaml")), &deployment))
	return &cluster{T: t, image: unpack(t, runtime.GOARCH), pod: deployment.Spec.Template.Spec, secrets: map[string]map[string]string{"pawl-fleet": {}}}
}

func (c *cluster) useEmptyDatabase() {
	database := fleettest.Get(url.Parse(fleettest.Postgres(c)))(c)
	c.socket, database.RawQuery = database.Query().Get("host")+"/.s.PGSQL.5432", "host=/run/postgresql"
	c.secrets["pawl-fleet"]["database"] = database.String()
}

func (c *cluster) startPod() *container {
	spec := c.pod.Containers[0]
	given := options{args: spec.Args, volumes: map[string]string{"/run/postgresql/.s.PGSQL.5432": c.socket}, readOnly: map[string]string{}}
	for _, variable := range spec.Env {
		from := variable.ValueFrom.SecretKeyRef
		given.env = append(given.env, variable.Name+"="+c.secrets[from.Name][from.Key])
	}
	paths := map[string]string{}
	for _, mount := range spec.VolumeMounts {
		paths[mount.Name] = mount.MountPath
	}
	for _, each := range c.pod.Volumes {
		if each.Secret == nil {
			given.volumes[paths[each.Name]] = c.makeVolume(each)
		} else {
			given.readOnly[paths[each.Name]] = c.makeVolume(each)
		}
	}
	return c.image.start(c.T, given)
}

// makeVolume makes an empty directory or a secret's. It belongs to root and the pod's group.
func (c *cluster) makeVolume(v volume) string {
	dir, group := c.TempDir(), c.pod.SecurityContext.FSGroup
	rigtest.Must(c, errors.Join(os.Chown(dir, 0, group), os.Chmod(dir, os.ModeSetgid|0o777)))
	if v.Secret == nil {
		return dir
	}
	files, exists := c.secrets[v.Secret.SecretName]
	if !exists && !v.Secret.Optional {
		c.Fatalf("the pod waits for the secret %s", v.Secret.SecretName)
	}
	for name, content := range files {
		rigtest.Must(c, os.WriteFile(filepath.Join(dir, name), []byte(content), v.Secret.DefaultMode))
	}
	return dir
}

// awaitReady returns the replica's URL once it passes its three probes.
func (c *cluster) awaitReady(replica *container) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.secrets["pawl-fleet-tls"]["tls.crt"]))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	spec, address := c.pod.Containers[0], replica.address()
	for _, each := range []probe{spec.StartupProbe, spec.ReadinessProbe, spec.LivenessProbe} {
		target := strings.ToLower(each.HTTPGet.Scheme) + "://" + address + each.HTTPGet.Path
		rigtest.Eventually(c, target, func() bool {
			response, err := client.Get(target)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}
	return "https://" + address
}

func TestReplicasRunAsTheKubernetesExampleHasThem(t *testing.T) {
	need(t, "openssl")
	c, o := newCluster(t), newOperator(t, "", "")
	o.fleet("authority", "create", "acme")
	run(t, o.lab.Dir, "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=fleet", "-addext", "subjectAltName=IP:127.0.0.1",
		"-keyout", "tls.key", "-out", "tls.crt")
	o.caFile = o.path("tls.crt")
	c.secrets["pawl-fleet-tls"] = map[string]string{"tls.crt": read(t, o.caFile), "tls.key": read(t, o.path("tls.key"))}
	c.secrets["pawl-fleet-authority"] = map[string]string{"trust.json": read(t, o.path("acme/trust.json")), "signing.pem": read(t, o.path("acme/signing.pem"))}
	o.token = "pawl_" + strings.TrimSpace(run(t, o.lab.Dir, "openssl", "rand", "-hex", "24"))
	c.secrets["pawl-fleet"]["admin-token"] = o.token + "\n"
	c.useEmptyDatabase()

	t.Log("Two replicas start at once, and serve one fleet with the operator's keys.")
	first, second := c.startPod(), c.startPod()
	for _, replica := range []*container{first, second} {
		o.url = c.awaitReady(replica)
		replica.expectConfined()
		if trust := o.fleet("trust"); trust != c.secrets["pawl-fleet-authority"]["trust.json"] {
			t.Errorf("a replica has another trust file:\n%s", trust)
		}
	}
	o.upload("2.0")

	t.Log("A new pod needs neither the first start's secret nor the others' volumes.")
	delete(c.secrets, "pawl-fleet-authority")
	if code := first.signal("TERM"); code != 0 {
		t.Errorf("a replica ended with %d", code)
	}
	second.signal("KILL")
	o.url = c.awaitReady(c.startPod())
	o.update("gw-1", "2.0")

	t.Log("Without that secret, an empty database starts no second fleet.")
	c.useEmptyDatabase()
	lost := c.startPod()
	if lost.wait() == 0 {
		t.Error("the replica ended well")
	}
	expectIn(t, lost.log(), "authority/trust.json")
}

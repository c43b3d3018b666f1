// Package envoy runs a real Envoy on a config that the sandbox has confined.
package envoy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	admin "github.com/envoyproxy/go-control-plane/envoy/admin/v3"
	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

const startLimit = time.Minute

// LogName is the file of Envoy's own messages in its directory.
const LogName = "envoy.log"

// ErrNotFound is Find's error when the user named no Envoy and PATH has none.
var ErrNotFound = errors.New("no Envoy was found: name one with --envoy or $ENVOY, or put envoy on PATH")

// Program is an Envoy binary.
type Program struct{ Path, Version string }

var versionText = regexp.MustCompile(`version: \w+/(\d+\.\d+[^/]*)/`)

// Find takes path, or else $ENVOY, or else envoy on PATH.
func Find(ctx context.Context, path string) (*Program, error) {
	named := cmp.Or(path, os.Getenv("ENVOY"))
	path, err := exec.LookPath(cmp.Or(named, "envoy"))
	if err != nil && named == "" {
		return nil, ErrNotFound
	}
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run Envoy: %w", err)
	}
	out, err := exec.CommandContext(ctx, path, "--version").CombinedOutput()
	found := versionText.FindSubmatch(out)
	if err != nil || found == nil {
		return nil, fmt.Errorf("%s is no Envoy that runs here: --version gives %q", path, strings.TrimSpace(string(out)))
	}
	return &Program{path, string(found[1])}, nil
}

// RejectionError is Envoy's reason for not taking a config.
type RejectionError struct{ Reason string }

func (e *RejectionError) Error() string { return e.Reason }

// Process is an Envoy that serves a config.
type Process struct {
	// Addresses gives the loopback address of each listener, by its name.
	Addresses map[string]string
	// Log is the file of Envoy's own messages.
	Log string

	admin     string
	luaErrors int
	ads       *grpc.Server
	kill      context.CancelFunc
	exited    chan struct{}
}

// Start returns once Envoy serves the plan, or with a RejectionError. Its files go into dir.
func (p *Program) Start(ctx context.Context, dir string, plan *sandbox.Plan, runtimeValues map[string]string) (*Process, error) {
	if plan.Rejection != "" {
		return nil, &RejectionError{plan.Rejection}
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(sandbox.Loopback)})
	if err != nil {
		return nil, err
	}
	config, process := newServer(plan), &Process{Log: filepath.Join(dir, LogName), ads: grpc.NewServer(), exited: make(chan struct{})}
	discovery.RegisterAggregatedDiscoveryServiceServer(process.ads, config)
	go process.ads.Serve(listener) //nolint:errcheck // It ends with Stop.
	address, _ := listener.Addr().(*net.TCPAddr)
	if err := process.launch(ctx, p.Path, dir, address.Port, runtimeValues); err != nil {
		process.ads.Stop()
		return nil, err
	}
	if err := process.await(ctx, filepath.Join(dir, "admin"), config); err != nil {
		process.Stop()
		return nil, err
	}
	return process, nil
}

func (p *Process) launch(ctx context.Context, program, dir string, adsPort int, runtimeValues map[string]string) error {
	config, err := bootstrapFor(adsPort, runtimeValues)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "bootstrap.json"), config, 0o600); err != nil {
		return err
	}
	log, err := os.Create(p.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, p.kill = context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, program, "--config-path", "bootstrap.json", "--admin-address-path", "admin",
		"--disable-hot-restart", "--concurrency", "1", "--file-flush-interval-msec", "2",
		"--log-level", "error", "--log-format", "%n\t%_")
	// The user's environment may hold credentials, which a header's format string could read.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir}, log, log
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		p.kill()
		return fmt.Errorf("cannot start Envoy: %w", err)
	}
	go func() {
		_ = cmd.Wait() // it is killed
		close(p.exited)
	}()
	return nil
}

func (p *Process) await(ctx context.Context, adminFile string, config *server) error {
	limit := time.After(startLimit)
	for {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-limit:
			return fmt.Errorf("after %s, Envoy has neither accepted nor rejected the config%s", startLimit, p.lastWords())
		case <-p.exited:
			return cmp.Or(ctx.Err(), p.Exited())
		}
		address, _ := os.ReadFile(adminFile) // it is not there yet at first
		_, unready := get(ctx, string(address), "/ready")
		settled, rejection := config.state()
		if rejection != "" {
			return &RejectionError{rejection}
		}
		if unready == nil && settled {
			p.admin = string(address)
			return p.readAddresses(ctx)
		}
	}
}

// adminClient uses no proxy, whatever the environment says.
var adminClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: startLimit}

func get(ctx context.Context, address, path string) ([]byte, error) {
	if !strings.HasPrefix(address, sandbox.Loopback+":") {
		return nil, errors.New("the admin port is not open yet")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := adminClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the admin port answers %s with %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (p *Process) readAddresses(ctx context.Context) error {
	text, err := get(ctx, p.admin, "/listeners?format=json")
	if err != nil {
		return err
	}
	var listeners admin.Listeners
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, &listeners); err != nil {
		return err
	}
	p.Addresses = map[string]string{}
	for _, status := range listeners.GetListenerStatuses() {
		if socket := status.GetLocalAddress().GetSocketAddress(); socket != nil {
			p.Addresses[status.GetName()] = fmt.Sprint(socket.GetAddress(), ":", socket.GetPortValue())
		}
	}
	return nil
}

// Exited returns nil while Envoy runs.
func (p *Process) Exited() error {
	select {
	case <-p.exited:
		return fmt.Errorf("the Envoy process ended on its own%s", p.lastWords())
	default:
		return nil
	}
}

func (p *Process) lastWords() string {
	const limit = 2000
	log, _ := os.ReadFile(p.Log) // the error stands without it
	if len(log) == 0 {
		return ""
	}
	return ":\n" + strings.TrimSpace(string(log[:min(len(log), limit)]))
}

// Stop returns once Envoy is gone.
func (p *Process) Stop() {
	p.kill()
	<-p.exited
	p.ads.Stop()
}

package apiserver

import (
	"errors"
	"os"
	"os/exec"
)

type process struct {
	name, log string
	cmd       *exec.Cmd
	done      chan struct{}
}

func (s *Server) spawn(name string, args ...string) error {
	p := &process{name: name, log: s.path(name + ".log"), cmd: exec.Command(name, args...), done: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return err
	}
	// An empty environment keeps out the user's proxies and ETCD_ settings.
	p.cmd.Dir, p.cmd.Env = s.dir, []string{}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	endWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return errors.Join(err, log.Close())
	}
	go func() {
		_ = p.cmd.Wait() // The log says more than the exit code.
		close(p.done)
	}()
	s.processes = append(s.processes, p)
	return log.Close()
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// stop kills the process: its data is thrown away, so a clean shutdown would only cost time.
func (p *process) stop() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.done
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-4000):])
}

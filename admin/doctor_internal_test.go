package admin

import "testing"

// These are the states of a server that a test cannot readily bring about.
func TestServerChecks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		judge func(info) Finding
		info  info
		want  Level
	}{
		{checkVersion, info{"redis_version": "6.2.14"}, Failure},
		{checkVersion, info{"redis_version": "10.0.0"}, OK},
		{checkVersion, info{"redis_version": "7.2.4", "valkey_version": "8.1.0"}, OK},
		{checkEviction, info{"maxmemory_policy": "allkeys-lfu", "maxmemory": "0"}, Warning},
		{checkEviction, info{"maxmemory_policy": "volatile-lru", "maxmemory": "1000"}, OK},
		{checkPersistence, info{"aof_enabled": "1", "aof_last_write_status": "err"}, Failure},
		{checkPersistence, info{"aof_enabled": "0", "rdb_last_bgsave_status": "err"}, Failure},
		{checkReplication, info{"role": "slave"}, Failure},
		{checkReplication, info{"role": "master", "connected_slaves": "2", "slave0": "state=online", "slave1": "state=wait_bgsave"}, Warning},
		{checkMemory, info{"maxmemory": "1000", "used_memory": "800"}, OK},
		{checkMemory, info{"maxmemory": "1000", "used_memory": "801"}, Warning},
		{checkMemory, info{"maxmemory": "1000", "used_memory": "951"}, Failure},
	} {
		if got := c.judge(c.info); got.Level != c.want || (got.Fix == "") != (c.want == OK) {
			t.Errorf("%v gives %+v, want %s", c.info, got, c.want)
		}
	}
}

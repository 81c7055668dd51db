//! The memory that Linux control groups leave this process, as under Docker, Slurm or systemd.

use std::fs::read_to_string;
use std::path::Path;

/// What one group's limit leaves, if it has one. Its cache of files would give way.
fn room_in(group: &Path, [limit, held]: [&str; 2]) -> Option<u64> {
    let limit: u64 = read_to_string(group.join(limit)).ok()?.trim().parse().ok()?;
    let figures = read_to_string(group.join("memory.stat")).ok()?;
    let held = figures.lines().find_map(|line| line.strip_prefix(held)?.parse().ok())?;
    Some(limit.saturating_sub(held))
}

/// The least room in any of the process's `groups`, or in those above them.
pub fn room(groups: &str, mount: &Path) -> u64 {
    let least_above = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let files = match controllers {
            "" => ["memory.max", "anon "],
            "memory" => ["memory.limit_in_bytes", "total_rss "],
            _ => return None,
        };
        let root = mount.join(controllers);
        Path::new(path).ancestors().filter_map(|group| room_in(&root.join(group), files)).min()
    };
    groups.lines().filter_map(least_above).min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_above_the_process_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("slurm/memory.max", "900\n"),
            ("slurm/memory.stat", "anon_thp 7\nanon 500\nfile 300\n"),
            ("slurm/job/memory.max", "600\n"),
            ("slurm/job/memory.stat", "anon 100\n"),
            ("slurm/job/step/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "70\n"),
            ("memory/memory.stat", "rss 1\ntotal_rss 20\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(room("0::/slurm/job/step\n", mount.path()), 400);
        // In a container, the host's path is listed and only the group itself is mounted.
        assert_eq!(room("5:cpu:/\n4:memory:/docker/a1\n", mount.path()), 50);
        assert_eq!(room("0::/user\n", mount.path()), u64::MAX);
    }
}

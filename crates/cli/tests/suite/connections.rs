//! Every way in which libpq's programs are told where to connect and as whom.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use testkit::{Cluster, Command, NEWEST, Scratch, Terminal, pghaul, without_terminal};

/// Splits the table, so that several connections are made.
const DUMP: &[&str] = &["dump", "-j3", "--huge-table-chunk-pages=1"];

/// A server with the database `vault`. The user `keyed` needs a password, and `sealed` needs TLS.
static SERVER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::private(NEWEST, &[]);
    cluster.sql(
        r"CREATE USER keyed SUPERUSER PASSWORD 'hunter2'; CREATE USER sealed SUPERUSER;
          CREATE DATABASE vault;
          \connect vault
          CREATE TABLE gold AS SELECT generate_series(1, 5000) AS n",
    );
    let data = cluster.data_dir();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
                   -subj /CN=127.0.0.1 -keyout server.key -out server.crt";
    Command::new("openssl").args(request.split_whitespace()).current_dir(&data).succeeds();
    for file in ["server.key", "server.crt"] {
        cluster.hand_to_server(data.join(file));
    }
    let rules = "host all keyed 127.0.0.1/32 scram-sha-256\nhostssl all sealed 127.0.0.1/32 trust\n\
                 host all postgres 127.0.0.1/32 trust\nlocal all postgres trust\n";
    fs::write(data.join("pg_hba.conf"), rules).unwrap();
    cluster.configure(&["ssl = on"]);
    cluster.stop();
    cluster.start();
    cluster
});

#[track_caller]
fn assert_dumps(command: Command) {
    let outcome = command.succeeds();
    assert!(outcome.text().contains("\n5000\n\\.\n"), "no rows from {outcome}");
}

fn as_keyed(command: Command) -> Command {
    SERVER.connect(command).args(["-U", "keyed", "vault"])
}

#[test]
fn options_strings_urls_and_variables() {
    let (port, socket) = (SERVER.port(), SERVER.socket_dir().display());
    let nowhere = Scratch::new();
    for words in [
        format!("-h|127.0.0.1|-p|{port}|-U|postgres|vault"),
        format!("-h{socket}|-p{port}|-Upostgres|-dvault"),
        format!("-Unobody|host=127.0.0.1 port={port} user=postgres dbname=vault"),
        format!("postgresql://keyed:hunter2@127.0.0.1:{port}/vault"),
        format!("-d|postgres:///vault?host={socket}&port={port}&user=postgres"),
        format!("host={},127.0.0.1 port={port} user=postgres dbname=vault", nowhere.path("")),
    ] {
        assert_dumps(pghaul(DUMP).args(words.split('|')));
    }
    let variables = SERVER.pghaul(DUMP).env("PGUSER", "keyed").env("PGPASSWORD", "hunter2");
    assert_dumps(variables.env("PGDATABASE", "vault"));
}

#[test]
fn service_and_password_files() {
    let (home, port) = (Scratch::new(), SERVER.port());
    let service = format!("[bank]\nhost=127.0.0.1\nport={port}\nuser=keyed\ndbname=vault\n");
    home.write(".pg_service.conf", service);
    let passwords = home.write(".pgpass", format!("127.0.0.1:{port}:vault:keyed:hunter2\n"));
    fs::set_permissions(passwords, Permissions::from_mode(0o600)).unwrap();
    assert_dumps(pghaul(DUMP).env("HOME", home.dir()).args(["-w", "service=bank"]));
    assert_dumps(pghaul(DUMP).env("HOME", home.dir()).env("PGSERVICE", "bank").arg("-w"));
}

#[test]
fn tls() {
    let sealed = |mode| SERVER.pghaul(DUMP).args(["-U", "sealed", "vault"]).env("PGSSLMODE", mode);
    assert_dumps(sealed("verify-full").env("PGSSLROOTCERT", SERVER.data_dir().join("server.crt")));
    sealed("verify-full").fails_with("root certificate file");
    sealed("disable").fails_with("no encryption");
}

#[test]
fn one_unseen_password_serves_all_connections() {
    for flags in [&[][..], &["-W"], &["-w", "--password"]] {
        let mut terminal = Terminal::new(80);
        let dump = as_keyed(terminal.pghaul(DUMP)).args(flags).spawn();
        terminal.wait_for("Password: ");
        terminal.press("hunter2\n");
        assert!(dump.wait().assert_success().text().contains("\n5000\n"));
        let screen = terminal.wait_for("done in");
        assert!(screen.matches("Password").count() == 1 && !screen.contains("hunter2"), "{screen}");
        assert!(terminal.echoes());
    }
}

#[test]
fn ctrl_c_at_the_prompt_leaves_a_working_terminal_and_no_file() {
    let (mut terminal, dir) = (Terminal::new(80), Scratch::new());
    let dump = as_keyed(terminal.pghaul(&["dump", "-f", &dir.path("out")])).spawn();
    terminal.wait_for("Password: ");
    terminal.press("hun\x03");
    assert_eq!(dump.wait().code, Some(1));
    terminal.wait_for("terminated by user");
    assert!(terminal.echoes());
    assert_eq!(fs::read_dir(dir.dir()).unwrap().count(), 0);
}

#[test]
fn without_a_terminal_the_password_comes_from_standard_input() {
    assert_dumps(as_keyed(without_terminal(DUMP)).input("hunter2\n"));
    as_keyed(without_terminal(DUMP)).input("guess\n").fails_with("password authentication failed");
    as_keyed(without_terminal(DUMP))
        .arg("-w")
        .input("hunter2\n")
        .fails_with("no password supplied");
}

#[test]
fn dumpall_asks_once_for_all_databases() {
    let dumpall = SERVER.connect(without_terminal(&["dumpall", "-j2", "-U", "keyed"]));
    let outcome = dumpall.input("hunter2\n").succeeds();
    assert!(outcome.text().contains("\n5000\n") && outcome.stderr == "Password: \n", "{outcome}");
}

#[test]
fn no_message_shows_a_password() {
    let port = SERVER.port();
    for words in [
        format!("dump|postgresql://keyed:SECRET@127.0.0.1:{port}/vault"),
        format!("dump|postgresql://keyed:SECRET%zz@127.0.0.1:{port}/vault"),
        format!("dump|postgresql://keyed:SECRET@[127.0.0.1:{port}/vault"),
        format!("dump|vault|postgresql://keyed:SECRET@127.0.0.1:{port}/vault"),
        "dump|vault|password='a SECRET'".to_owned(),
        "dump|--pasword=SECRET".to_owned(),
        "dump|--password=SECRET".to_owned(),
        "restore|-l|postgresql://keyed:SECRET@127.0.0.1/vault".to_owned(),
        "postgresql://keyed:SECRET@127.0.0.1/vault".to_owned(),
    ] {
        let outcome = SERVER.pghaul(&[]).args(words.split('|')).fails_with("error: ");
        assert!(!outcome.stderr.contains("SECRET"), "{outcome}");
    }
}

// Spark, Trino and a Hive metastore on this machine, each as small as it will go. None outlives this process.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { execa } from 'execa';
import { isListening, LOOPBACK } from '../../src/local/ports.js';
import { startProcess } from '../../src/local/process.js';
import { reservePort } from '../support/ports.js';

function home(variable: string): string {
  if (!process.env[variable]) throw new Error(`Set ${variable}, as docs/engines.md shows.`);
  return resolve(process.env[variable]);
}
const [SPARK_HOME, TRINO_HOME] = ['SPARK_HOME', 'TRINO_HOME'].map(home);
/** The zone is not UTC, so that a time which is read as local shows. Compiling less halves the start. */
const JAVA_OPTIONS = ['-Dfile.encoding=UTF-8', '-Duser.timezone=America/New_York', '-XX:TieredStopAtLevel=1'];

function write(path: string, lines: string[]): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, lines.join('\n'));
}

/** Spark's jars include the metastore's server. */
export async function startMetastore(cwd: string) {
  const port = await reservePort();
  const settings = [
    'datanucleus.schema.autoCreateAll=true',
    'hive.async.log.enabled=false',
    'hive.metastore.schema.verification=false',
    `hive.metastore.warehouse.dir=file://${cwd}/warehouse`,
  ];
  const server = await startProcess({
    name: 'The metastore',
    command: [
      ...[
        'java',
        ...JAVA_OPTIONS,
        ...settings.map((setting) => `-D${setting}`),
        '-cp',
        `${SPARK_HOME}/jars/*`,
      ],
      ...['org.apache.hadoop.hive.metastore.HiveMetaStore', '-p', String(port)],
    ],
    cwd,
    stopSignal: 'SIGKILL',
    isReady: () => isListening(port),
  });
  return { ...server, url: `thrift://${LOOPBACK}:${port}` };
}

export async function runSpark(cwd: string, metastore: string, python: string): Promise<void> {
  writeFileSync(join(cwd, 'program.py'), python);
  const settings = [
    'ui.enabled=false',
    'sql.shuffle.partitions=2',
    'sql.catalogImplementation=hive',
    `hadoop.hive.metastore.uris=${metastore}`,
  ].flatMap((setting) => ['--conf', `spark.${setting}`]);
  await execa(
    join(SPARK_HOME, 'bin/spark-submit'),
    ['--master', 'local[2]', '--driver-java-options', JAVA_OPTIONS.join(' '), ...settings, 'program.py'],
    { cwd, env: { SPARK_HOME, SPARK_LOCAL_IP: LOOPBACK } },
  );
}

export async function startTrino(cwd: string, metastore: string) {
  const url = `http://${LOOPBACK}:${await reservePort()}`;
  write(join(cwd, 'etc/config.properties'), [
    'node.environment=test',
    `node.internal-address=${LOOPBACK}`,
    `node.bind-ip=${LOOPBACK}`,
    `http-server.http.port=${new URL(url).port}`,
    `discovery.uri=${url}`,
  ]);
  write(join(cwd, 'etc/catalog/hive.properties'), ['connector.name=hive', `hive.metastore.uri=${metastore}`]);
  // It would otherwise load some fifty plugins.
  mkdirSync(join(cwd, 'plugin'));
  symlinkSync(join(TRINO_HOME, 'plugin/hive'), join(cwd, 'plugin/hive'));
  const server = await startProcess({
    name: 'Trino',
    command: [
      ...[
        'java',
        ...JAVA_OPTIONS,
        '-Xmx2G',
        '-XX:+UseG1GC',
        '-Djdk.attach.allowAttachSelf=true',
        '-Dconfig=etc/config.properties',
      ],
      ...['-cp', `${TRINO_HOME}/lib/*`, 'io.trino.server.TrinoServer'],
    ],
    cwd,
    stopSignal: 'SIGKILL',
    isReady: (output) => output.includes('SERVER STARTED'),
  });

  async function query(schema: string, body: string): Promise<unknown[][]> {
    const headers = { 'X-Trino-User': 'test', 'X-Trino-Catalog': 'hive', 'X-Trino-Schema': schema };
    const rows = [];
    let response = await fetch(`${url}/v1/statement`, { method: 'POST', headers, body });
    for (;;) {
      const { error, data = [], nextUri } = await response.json();
      if (error) throw new Error(`${error.message}, in: ${body}`);
      rows.push(...data);
      if (!nextUri) return rows;
      response = await fetch(nextUri, { headers });
    }
  }
  return { ...server, query };
}

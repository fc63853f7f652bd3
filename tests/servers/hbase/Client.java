import java.io.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * HBase's own client, for tests. It runs the command in its arguments, or with `serve PORT` one for each connection,
 * given as a line of words between tabs. Bytes are written as in HBase's shell, with \xNN.
 */
public class Client {
    static Connection connection;

    public static void main(String[] words) throws Exception {
        connection = ConnectionFactory.createConnection();
        if (!words[0].equals("serve")) {
            run(words, System.out);
            System.exit(0);
        }
        ServerSocket server = new ServerSocket(Integer.parseInt(words[1]), 50, InetAddress.getLoopbackAddress());
        while (true) {
            Socket socket = server.accept();
            new Thread(() -> answer(socket)).start();
        }
    }

    static void answer(Socket socket) {
        try (PrintStream out = new PrintStream(new BufferedOutputStream(socket.getOutputStream()))) {
            Reader reader = new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8);
            String line = new BufferedReader(reader).readLine();
            try {
                if (line != null) run(line.split("\t", -1), out);
                out.print("ok");
            } catch (Exception failure) {
                out.print(failure);
            }
        } catch (IOException gone) {
            gone.printStackTrace();
        }
    }

    static void run(String[] words, PrintStream out) throws Exception {
        TableName name = TableName.valueOf(words[1]);
        try (Admin admin = connection.getAdmin(); Table table = connection.getTable(name)) {
            switch (words[0]) {
                case "create": // TABLE FAMILY,FAMILY SPLIT...
                    TableDescriptorBuilder descriptor = TableDescriptorBuilder.newBuilder(name);
                    for (String family : words[2].split(",")) {
                        descriptor.setColumnFamily(
                            ColumnFamilyDescriptorBuilder.newBuilder(bytes(family)).setMaxVersions(3).build());
                    }
                    byte[][] splits = Arrays.stream(words).skip(3).map(Client::bytes).toArray(byte[][]::new);
                    if (splits.length == 0) admin.createTable(descriptor.build());
                    else admin.createTable(descriptor.build(), splits);
                    break;
                case "drop":
                    if (!admin.tableExists(name)) break;
                    if (admin.isTableEnabled(name)) admin.disableTable(name);
                    admin.deleteTable(name);
                    break;
                case "disable":
                    admin.disableTable(name);
                    break;
                case "put": // TABLE (ROW FAMILY QUALIFIER VALUE)...
                    for (int at = 2; at < words.length; at += 4) {
                        Put put = new Put(bytes(words[at]));
                        table.put(put.addColumn(bytes(words[at + 1]), bytes(words[at + 2]), bytes(words[at + 3])));
                    }
                    break;
                case "cells":
                    for (Result row : table.getScanner(new Scan())) {
                        for (Cell cell : row.rawCells()) {
                            out.println(text(row.getRow()) + " " + text(CellUtil.cloneFamily(cell)) + ":"
                                + text(CellUtil.cloneQualifier(cell)) + "=" + text(CellUtil.cloneValue(cell)));
                        }
                    }
                    break;
                case "count":
                    long rows = 0, cells = 0;
                    for (Result row : table.getScanner(new Scan().setCacheBlocks(false))) {
                        rows++;
                        cells += row.size();
                    }
                    out.println(rows + " " + cells);
                    break;
                case "regions":
                    for (RegionInfo region : admin.getRegions(name)) {
                        if (!region.isSplitParent()) out.println(text(region.getStartKey()));
                    }
                    break;
                case "flush":
                    admin.flush(name);
                    break;
                case "split": // TABLE ROW
                    admin.splitRegionAsync(locate(name, words[2]).getRegion().getRegionName(), bytes(words[2])).get();
                    break;
                case "move": // TABLE ROW: its region, to the other server.
                    HRegionLocation from = locate(name, words[2]);
                    List<ServerName> others = new ArrayList<>(admin.getRegionServers());
                    others.remove(from.getServerName());
                    admin.move(from.getRegion().getEncodedNameAsBytes(), others.get(0));
                    while (locate(name, words[2]).getServerName().equals(from.getServerName())) Thread.sleep(20);
                    break;
                default:
                    throw new IllegalArgumentException(words[0]);
            }
        }
    }

    static HRegionLocation locate(TableName name, String row) throws IOException {
        return connection.getRegionLocator(name).getRegionLocation(bytes(row), true);
    }

    static byte[] bytes(String text) {
        return Bytes.toBytesBinary(text);
    }

    static String text(byte[] bytes) {
        return Bytes.toStringBinary(bytes);
    }
}
